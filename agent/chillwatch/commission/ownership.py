"""Keep root's commands from spoiling the state directory of a daemon that runs as another user.

Only `run` creates files of its own there. SQLite gives its side files the database's owner.
"""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_STATE_FILES = (
    "chillwatch.db*",
    "chillwatch.lock",
    "reserve",
    "recovery*",
    "notify.db*",
    "notify.lock",
)


def state_files(state_dir: Path) -> list[Path]:
    return [path for pattern in _STATE_FILES for path in state_dir.glob(pattern)]


def _other_owner(state_dir: Path) -> os.stat_result | None:
    """The folder's record, if we are root and it is someone else's."""
    if os.geteuid() == 0 and state_dir.is_dir() and (folder := state_dir.stat()).st_uid:
        return folder
    return None


def hand_back(state_dir: Path) -> None:
    """Give the files that root made to the folder's owner."""
    if folder := _other_owner(state_dir):
        for path in state_files(state_dir):
            with suppress(OSError):  # gone meanwhile, or a disk that knows no owners
                file = path.lstat()
                # A link could lead to any file of root's.
                if file.st_uid == 0 and file.st_nlink == 1:
                    os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)


@contextmanager
def as_daemon_user(state_dir: Path) -> Iterator[str]:
    """For root, take on the folder's owner, so that a test of access means something."""
    folder = _other_owner(state_dir)
    uid = folder.st_uid if folder else os.geteuid()
    try:
        user = pwd.getpwuid(uid).pw_name
    except KeyError:
        user = str(uid)
    if folder is None:
        yield user
        return
    gid, groups = os.getegid(), os.getgroups()
    try:
        os.setgroups(os.getgrouplist(user, folder.st_gid))
        os.setegid(folder.st_gid)
        os.seteuid(uid)
        yield user
    finally:
        os.seteuid(0)
        os.setegid(gid)
        os.setgroups(groups)
