"""Run `report`, and read its page as text or in Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from click.testing import CliRunner

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def tools(*arguments):
    from chillwatch_tools.cli import main

    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


class Html:
    def __init__(self, source):
        self.html = source

    @property
    def tone(self):
        return re.search(r'id="verdict" class="(\w+)"', self.html)[1]

    @property
    def ranking(self):
        return re.findall(r'<div class="who">\s*<[^>]*>([^<]*)', self.html)

    def text(self, section=None):
        inner = self.html.rpartition("</head>")[2]
        if section:
            inner = re.search(rf'<section id="{section}".*?</section>', inner, re.DOTALL)[0]
        inner = re.sub(r"<title>.*?</title>|<[^>]*>", " ", inner)
        return " ".join(html.unescape(inner).split())


class Page(Html):
    def __init__(self, folder, *arguments):
        self.path = folder / "page.html"
        result = tools("report", *arguments, "--out", self.path)
        assert result.exit_code == 0, result.output
        super().__init__(self.path.read_text(encoding="utf-8"))


def chromium(folder, *arguments):
    program = shutil.which("chromium") or pytest.skip("chromium is not installed")
    flags = [*_FLAGS.split(), f"--user-data-dir={folder / 'profile'}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = [program, *flags, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


def evaluate(folder, pages, function, widths):
    """What a JavaScript function makes of each page's window, at each width."""
    frames = "".join(
        f'<iframe width="{width}" height="900" srcdoc="{html.escape(page.html)}"></iframe>'
        for page in pages
        for width in widths
    )
    harness = folder / "harness.html"
    harness.write_text(
        f'<meta charset="utf-8">{frames}<script>onload = () => document.body.textContent = '
        f"JSON.stringify(Array.from(frames, {function}))</script>",
        encoding="utf-8",
    )
    dom = chromium(folder, "--dump-dom", harness.as_uri())
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
