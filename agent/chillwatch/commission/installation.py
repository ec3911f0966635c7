"""The steps that make systemd services of this Python's chillwatch."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import chillwatch
from chillwatch.commission.ownership import hand_back
from chillwatch.config import find_state_dir
from chillwatch.core.errors import InputError
from chillwatch.shipped import shipped

USER = "chillwatch"
UNITS = Path("/etc/systemd/system")
DAEMON_UNIT = "chillwatch.service"  # any other is chillwatch-COMMAND.service
USERS_FILE = Path("/etc/sysusers.d/chillwatch.conf")
STATE_DIR = Path("/var/lib/chillwatch")
COMMAND = Path("/usr/local/bin/chillwatch")
# What the unit's sandbox hides, unless a folder in it is mounted again.
_HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")
# As far as the config. Options after it are the unit's own.
_EXEC_START = re.compile(r'^ExecStart=.*?( --config ("[^"]*"|\S+)|$)', re.MULTILINE)


class Step(NamedTuple):
    text: str
    act: Callable[[], object] | None = None  # None where there is nothing to do


class Installation:
    """Paths are as the gateway sees them; `_here` finds them under the root."""

    def __init__(self, root: Path, config: Path) -> None:
        self._root, self.live = root, root == Path("/")
        self.config = self._there(config)
        self._state_dir, self._config_problem = STATE_DIR, None
        if self._here(self.config).exists():
            try:
                found = find_state_dir(self._here(self.config))
                self._state_dir = self._there(Path(os.path.normpath(found)))
            except InputError as error:
                self._config_problem = str(error)

    def _here(self, path: Path) -> Path:
        return self._root / path.relative_to(path.anchor)

    def _there(self, path: Path) -> Path:
        return "/" / path.relative_to(self._root) if path.is_relative_to(self._root) else path

    def steps(self) -> Iterator[Step]:
        # These may refuse, so they come before any change.
        units = [self._unit(path) for path in sorted(shipped("systemd").glob("*.service"))]
        yield from self._user()
        yield from self._config()
        yield self._state()
        yield from units
        yield from self._command()
        if self.live and Path("/run/systemd/system").is_dir():
            yield Step("reload systemd's units", partial(_run, "systemctl", "daemon-reload"))

    def _ids(self) -> tuple[int, int] | None:
        passwd = self._here(Path("/etc/passwd"))
        text = passwd.read_text(errors="replace") if passwd.exists() else ""
        found = re.search(rf"^{USER}:[^:]*:(\d+):(\d+):", text, re.MULTILINE)
        return (int(found[1]), int(found[2])) if found else None

    def _user(self) -> Iterator[Step]:
        users = self._here(USERS_FILE)
        yield _file(users, (shipped("systemd") / "sysusers.conf").read_text())
        command = ("systemd-sysusers", f"--root={self._root}", users.name)
        if self._ids():
            yield Step(f"keep the user {USER}")
        elif self.live or (os.geteuid() == 0 and shutil.which(command[0])):
            yield Step(f"create the user {USER}", partial(_run, *command))
        else:
            yield Step(f"note: to create the user {USER}, run systemd-sysusers on the gateway")

    def _config(self) -> Iterator[Step]:
        path = self._here(self.config)
        if os.path.lexists(path):
            yield Step(f"keep {path}")
        else:
            yield _file(path, (shipped("systemd") / "chillwatch.toml").read_text())
        if self._config_problem:
            yield Step(f"note: mend the config, then install again: {self._config_problem}")

    def _state(self) -> Step:
        folder = self._here(self._state_dir)

        def create() -> None:
            _make_folder(folder.parent)
            folder.mkdir(0o750, exist_ok=True)
            if (ids := self._ids()) and os.geteuid() == 0:
                os.chown(folder, *ids)
                hand_back(folder)

        if not folder.exists():
            return Step(f"create {folder}", create)
        ids = self._ids()
        if ids is None or folder.stat().st_uid != ids[0]:
            # Any other folder may be a home, or hold more than the gateway's files.
            if self._state_dir != STATE_DIR:
                return Step(f"note: {USER} must own its state: chown -R {USER}: {folder}")
            if os.geteuid() == 0:
                return Step(f"give {folder} to {USER}", create)
        return Step(f"keep {folder}")

    def _unit(self, template: Path) -> Step:
        path = self._here(UNITS / template.name)
        command = "run" if path.name == DAEMON_UNIT else template.stem.removeprefix("chillwatch-")
        python = self._there(Path(sys.executable))
        start = f"ExecStart={_word(python)} -m chillwatch {command} --config {_word(self.config)}"
        present = path.read_text() if path.is_file() else ""
        if present and present != _stamped(present.partition("\n")[2]):
            step = _file(path, _EXEC_START.sub(lambda _: start, present))
            return step._replace(text=f"{step.text} (edited by hand, so only ExecStart is ours)")
        text = _EXEC_START.sub(lambda _: start, template.read_text())
        mounts = list(self._mounts(writes_state="\nStateDirectory=" in text))
        if any(line.startswith("Bind") for line in mounts):
            text = text.replace("ProtectHome=yes", "ProtectHome=tmpfs")
        return _file(path, _stamped(text.replace(start, "\n".join([*mounts, start]))))

    def _mounts(self, *, writes_state: bool) -> Iterator[str]:
        """Open the sandbox just as far as this installation needs."""
        code = (sys.prefix, sys.base_prefix, *chillwatch.__path__, str(shipped("firmware_models")))
        needed = {self._there(path) for name in code for path in (Path(name), Path(name).resolve())}
        needed |= {self.config.parent} if writes_state else {self.config.parent, self._state_dir}
        for folder in sorted(filter(_is_hidden, needed)):
            if not needed.intersection(folder.parents):
                yield f"BindReadOnlyPaths={_word(folder)}"
        if writes_state and self._state_dir != STATE_DIR:
            key = "BindPaths" if _is_hidden(self._state_dir) else "ReadWritePaths"
            yield f"{key}={_word(self._state_dir)}"

    def _command(self) -> Iterator[Step]:
        """sudo does not look in a virtual environment."""
        script, link = Path(sys.executable).with_name("chillwatch"), self._here(COMMAND)
        target = self._there(script)

        def create() -> None:
            _make_folder(link.parent)
            link.unlink(missing_ok=True)
            link.symlink_to(target)

        if link.readlink() == target if link.is_symlink() else link.exists():
            yield Step(f"keep {link}")
        elif script.exists() and target != COMMAND:
            yield Step(f"link {link} to {target}", create)


def _is_hidden(path: Path) -> bool:
    return any(map(path.is_relative_to, _HIDDEN))


def _word(path: Path) -> str:
    """A path as one word of a unit file."""
    if not str(path).isprintable() or set(str(path)) & set("\"'\\$:"):
        raise InputError(f"{str(path)!r}: a unit cannot name a path with quotes, $, : or \\")
    word = str(path).replace("%", "%%")
    return f'"{word}"' if " " in word else word


def _stamped(unit: str) -> str:
    """The digest tells a unit that is still as we wrote it from one that has been edited."""
    digest = hashlib.sha256(unit.encode()).hexdigest()[:12]
    return f"# From `chillwatch install` ({digest}). Change it with `systemctl edit`.\n{unit}"


def _file(path: Path, text: str) -> Step:
    def write() -> None:
        _make_folder(path.parent)
        draft = path.with_name(f".{path.name}.new")
        draft.write_text(text)
        draft.chmod(0o644)
        draft.replace(path)

    if path.is_file() and path.read_text() == text:
        return Step(f"keep {path}")
    return Step(f"write {path}", write)


def _make_folder(folder: Path) -> None:
    """Open to the service's user, whatever root's umask is."""
    for each in (*reversed(folder.parents), folder):
        if not each.exists():
            each.mkdir()
            each.chmod(0o755)


def _run(*command: str) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise InputError(f"`{' '.join(command)}` failed: {result.stderr.strip()}")
