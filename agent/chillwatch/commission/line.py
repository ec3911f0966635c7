"""One line of what `check` prints."""

from typing import Literal

CheckLine = tuple[Literal["ok", "note", "FAIL"], str, str]  # with its subject and its text
