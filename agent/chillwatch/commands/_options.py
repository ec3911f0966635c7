"""Options that several commands share."""

import getpass
import os
import unicodedata
from pathlib import Path

import click

from chillwatch.core.errors import InputError

INSTALLED_CONFIG = Path("/etc/chillwatch/chillwatch.toml")
MOST_CHARACTERS = 1000
FILE = click.Path(dir_okay=False, path_type=Path)


def _installed(_context: click.Context, _option: click.Parameter, path: Path) -> Path:
    if path == INSTALLED_CONFIG and not path.exists():
        raise InputError(f"{path}: no such file; give --config FILE, or run `chillwatch install`")
    return path


def one_line(text: str, what: str) -> str:
    """What an operator typed, fit for the service log."""
    line = " ".join(text.split())
    if not 0 < len(line) <= MOST_CHARACTERS:
        raise InputError(f"{what} must have 1 to {MOST_CHARACTERS:,} characters, not {len(line):,}")
    if odd := next((c for c in line if unicodedata.category(c) in ("Cc", "Cs")), None):
        raise InputError(f"{what} holds {odd!a}, which is not text")
    return line


def _text(_context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    return None if text is None else one_line(text, option.opts[0])


def _user() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"


config = click.option(
    "--config",
    "config_path",
    type=FILE,
    default=INSTALLED_CONFIG,
    envvar="CHILLWATCH_CONFIG",
    show_default=True,
    callback=_installed,
    help="The gateway's config file.",
)
chiller = click.option(
    "--chiller", "named", metavar="ID", multiple=True, help="The same as giving its id."
)
since = click.option(
    "--from", "since", metavar="TIME", help="Such as 2027-03-01, '2027-03-01 18:00' or 14d (ago)."
)
until = click.option("--until", "--to", metavar="TIME", help="A date includes that whole day.")
by = click.option(
    "--by", metavar="NAME", default=_user, callback=_text, help="Who.  [default: your login]"
)
note = click.option("--note", metavar="TEXT", callback=_text, help="Why, or what was found.")
several = click.option("--all", "several", is_flag=True, help="Every one that matches.")
