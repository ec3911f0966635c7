"""`chillwatch watch` against mosquitto, real daemons and a pseudo-terminal."""

import json
import os
import pty
import select
import signal
import subprocess
import sys
import time

from click.testing import CliRunner
from paho.mqtt import publish

from chillwatch.cli import main
from tests.support.broker import make_certificate
from tests.support.fleet import alarm, assessment
from tests.support.modbus import wait_for


def watch(*options):
    return CliRunner().invoke(main, ["watch", *map(str, options)])


def retain(site, payloads):
    messages = [
        (f"chillwatch/{name}", json.dumps(each), 1, True) for name, each in payloads.items()
    ]
    publish.multiple(messages, "127.0.0.1", site.broker.open_port)


def test_a_real_gateway_is_shown_without_being_thrown_off_and_then_as_offline(site):
    subscriber = site.broker.start(general="log_type subscribe").subscribe()
    site.configure(mqtt='client_id = "only-one"')
    site.break_sensor()
    daemon = site.start()
    subscriber.wait("/assessment", lambda each: each["alarms"])
    shown = watch("--config", site.config, "--once").stdout
    assert "1 of 1 gateways online" in shown
    assert "data alarm" in shown
    assert all(each["online"] for each in subscriber.payloads("/status"))
    assert "sample" not in (site.folder / "mosquitto.log").read_text()

    daemon.kill()
    subscriber.wait("/status", lambda each: not each["online"])
    board = json.loads(watch("--port", site.broker.port, "--json").stdout)
    assert board["gateways"][0]["link"] == board["chillers"][0]["link"] == "offline"


def test_once_shows_more_chillers_than_a_default_broker_would_queue(site):
    site.broker.start(general="max_queued_messages 1000")
    retain(site, {f"g{n % 25}/c{n}/assessment": assessment("off") for n in range(1500)})
    assert len(json.loads(watch("--port", site.broker.port, "--json").stdout)["chillers"]) == 1500


def test_tls_and_a_password_and_each_way_of_getting_them_wrong(site):
    folder = site.folder
    make_certificate(folder, "ca")
    make_certificate(folder, "broker", "ca", "IP:127.0.0.1")
    subprocess.run(["mosquitto_passwd", "-c", "-b", folder / "users", "ann", "s3cret"], check=True)
    port = ("--port", site.broker.port)
    assert "Connection refused" in watch(*port).stderr
    site.broker.start(
        f"certfile {folder}/broker.crt\nkeyfile {folder}/broker.key\npassword_file {folder}/users"
    )
    (folder / "password").write_text("s3cret\n")
    login = ("--username", "ann", "--password-file", folder / "password")
    tls = ("--tls", "--ca-file", folder / "ca.crt")
    assert "No gateway has published" in watch(*port, *tls, *login).stdout
    for options, cause in {
        login: "in clear",
        ("--tls", *login): "certificate verify failed",
        tls: "Not authorized",
        (): "check the port, tls",
    }.items():
        result = watch(*port, *options)
        assert (result.exit_code, cause in result.stderr) == (2, True), result.output
        assert "s3cret" not in result.output


def test_the_live_view_follows_changes_and_outlives_its_broker(site):
    site.broker.start()
    ours, theirs = pty.openpty()
    site.stack.callback(os.close, ours)
    command = [sys.executable, "-m", "chillwatch", "watch", "--port", str(site.broker.port)]
    terminal = os.environ | {"TERM": "vt100", "LINES": "24", "COLUMNS": "100"}
    viewer = subprocess.Popen(command, stdin=theirs, stdout=theirs, env=terminal)
    site.stack.callback(viewer.wait)
    site.stack.callback(viewer.kill)
    site.stack.callback(os.close, theirs)
    drawn = bytearray()

    def see(words):
        def seen():
            while select.select([ours], [], [], 0)[0]:
                drawn.extend(os.read(ours, 65536))
            return words in drawn

        wait_for(seen, 40)

    see(b"No gateway")
    retain(site, {"g/c/assessment": assessment("\x1b]0;x\x07", alarm("fault"), time=time.time())})
    see(b"Excess")
    site.broker.stop()
    see(b"CONNECTION")
    site.broker.start()
    retain(site, {"g/zzzzzz/assessment": assessment("off")})
    see(b"zzzzzz")
    os.write(ours, b"q")
    assert viewer.wait(20) == 0
    assert b"\x1b]" not in drawn


def test_a_removed_chiller_leaves_the_board(site):
    subscriber = site.broker.start().subscribe()
    site.configure(chillers=2)
    daemon = site.start()
    subscriber.wait("/ch2/assessment")
    site.configure(chillers=1)
    daemon.send_signal(signal.SIGHUP)

    def shown():
        board = json.loads(watch("--config", site.config, "--json").stdout)
        return [row["chiller"] for row in board["chillers"]]

    wait_for(lambda: shown() == ["ch1"], 30)
