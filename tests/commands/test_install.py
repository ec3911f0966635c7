"""Always under --root: no test touches this machine's own /etc or users."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from chillwatch.cli import main
from chillwatch.config import load_config

UNIT = "etc/systemd/system/chillwatch.service"
WEB = "chillwatch-web.service"
CONFIG = "etc/chillwatch/chillwatch.toml"


def install(root, *options, code=0):
    result = CliRunner().invoke(main, ["install", "--root", str(root), *options])
    assert result.exit_code == code, (result.output, result.exception)
    return result.output


def tree(root):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_mode) for path in root.rglob("*")}


def test_it_sets_everything_up_and_a_repeat_changes_nothing(tmp_path):
    umask = os.umask(0o077)
    try:
        install(tmp_path)
    finally:
        os.umask(umask)
    start = f"ExecStart={sys.executable} -m chillwatch run --config /{CONFIG}"
    assert start in (tmp_path / UNIT).read_text().splitlines()
    assert load_config(tmp_path / CONFIG).gateway.state_dir == Path("/var/lib/chillwatch")
    assert (tmp_path / CONFIG).stat().st_mode & (tmp_path / CONFIG).parent.stat().st_mode & 0o004
    if os.geteuid() == 0 and shutil.which("systemd-sysusers"):
        (user,) = (tmp_path / "etc/passwd").read_text().splitlines()
        name, _, uid, *_ = user.split(":")
        assert (name, int(uid)) == ("chillwatch", (tmp_path / "var/lib/chillwatch").stat().st_uid)
    before = tree(tmp_path)
    install(tmp_path)
    assert tree(tmp_path) == before


def test_a_dry_run_tells_and_writes_nothing(tmp_path):
    assert f"would write {tmp_path / UNIT}" in install(tmp_path, "--dry-run")
    assert not tree(tmp_path)


def test_a_new_python_keeps_the_config_and_a_hand_edit(tmp_path, monkeypatch):
    install(tmp_path)
    (tmp_path / CONFIG).write_text("mine, and not even TOML")
    unit = tmp_path / UNIT
    unit.write_text(unit.read_text().replace("#LoadCredential", "LoadCredential"))
    monkeypatch.setattr(sys, "executable", "/opt/new 100%/bin/python")
    assert "mend the config" in install(tmp_path)
    assert (tmp_path / CONFIG).read_text() == "mine, and not even TOML"
    assert '\nExecStart="/opt/new 100%%/bin/python" -m' in unit.read_text()
    assert "\nLoadCredential" in unit.read_text()


def test_the_sandbox_opens_only_for_what_this_installation_needs(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", "/home/pi/venv")
    (tmp_path / "srv").mkdir()
    (tmp_path / "srv/plant.toml").write_text('[gateway]\nid = "g"\n')
    install(tmp_path, "--config", "/srv/plant.toml")
    lines = set((tmp_path / UNIT).read_text().splitlines())
    assert {"ProtectHome=tmpfs", "BindReadOnlyPaths=/home/pi/venv"} <= lines
    assert "ReadWritePaths=/srv/state" in lines
    assert (tmp_path / "srv/state").is_dir()


def test_the_other_units_are_installed_and_none_is_enabled(tmp_path):
    (tmp_path / "srv").mkdir()
    (tmp_path / "srv/plant.toml").write_text('[gateway]\nid = "g"\n')
    install(tmp_path, "--config", "/srv/plant.toml")
    units = {path.name: path.read_text() for path in (tmp_path / UNIT).parent.iterdir()}
    assert units.keys() == {"chillwatch.service", WEB, "chillwatch-notify.service"}
    for command, writes in (("web", False), ("notify", True)):
        text = units[f"chillwatch-{command}.service"]
        assert (
            f"ExecStart={sys.executable} -m chillwatch {command} --config /srv/plant.toml" in text
        )
        assert ("ReadWritePaths=/srv/state" in text) == writes


def test_options_added_to_a_units_command_survive_an_upgrade(tmp_path, monkeypatch):
    install(tmp_path)
    web = (tmp_path / UNIT).with_name(WEB)
    web.write_text(web.read_text().replace(f"/{CONFIG}\n", f"/{CONFIG} --port 81\n"))
    monkeypatch.setattr(sys, "executable", "/opt/new/python")
    install(tmp_path)
    assert f"=/opt/new/python -m chillwatch web --config /{CONFIG} --port 81\n" in web.read_text()


def test_a_path_that_a_unit_cannot_hold_is_refused_before_any_change(tmp_path):
    assert "cannot name" in install(tmp_path, "--config", "/etc/a\nb.toml", code=2)
    assert not tree(tmp_path)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_the_installed_unit_verifies_and_keeps_its_rating(tmp_path):
    install(tmp_path)
    unit = tmp_path / UNIT
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, unit.name in verified.stderr) == (0, False), verified.stderr
    rating = ["systemd-analyze", "security", "--offline=true", "--threshold=20", unit]
    subprocess.run(rating, check=True, capture_output=True)
