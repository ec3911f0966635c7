"""One line of what `check` prints."""

from typing import Literal

Finding = tuple[Literal["ok", "note", "FAIL"], str, str]  # with its subject and its text
