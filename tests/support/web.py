"""`chillwatch web` as a process, asked over loopback."""

import http.client
import subprocess
import sys
from contextlib import closing

from tests.support.report import Html


class Web:
    def __init__(self, site, *options, tls=None):
        words = ["web", "--config", site.config, "--port", 0, *options]
        program = [sys.executable, "-m", "chillwatch", *map(str, words)]
        self.process = subprocess.Popen(program, stderr=subprocess.PIPE, text=True)
        site.stack.enter_context(self.process)
        site.stack.callback(self.process.kill)
        said = self.process.stderr.readline()
        assert "://127.0.0.1:" in said, said + self.process.stderr.read()
        self.site, self.port, self._tls = site, int(said.rpartition(":")[2].strip("/\n")), tls

    def ask(self, path="/", method="GET", **headers):
        if self._tls:
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls)
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.port)
        with closing(connection):
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            page = Html(response.read().decode())
        page.status, page.headers = response.status, response.headers
        return page
