"""A number, and its age, from a message. A payload is only ever data."""

import json
from collections.abc import Sequence
from datetime import datetime

MAX_PAYLOAD_BYTES = 256_000
ABSENT = "no_such_path"

_STATES = {"true": 1.0, "on": 1.0, "active": 1.0, "false": 0.0, "off": 0.0, "inactive": 0.0}
_LATEST_SECONDS = 1e11  # a Unix time beyond this is in milliseconds


class Unusable(Exception):
    """Its argument is the reason."""


def document_of(payload: bytes) -> object:
    """JSON, or else the text as it stands."""
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise Unusable("too_large")
    text = payload.decode("utf-8-sig", "replace")
    try:
        return json.loads(text, parse_int=float)
    except (ValueError, RecursionError):
        return text


def _at(document: object, path: str | Sequence[str] | None) -> object:
    for step in path.split(".") if isinstance(path, str) else path or ():
        if isinstance(document, dict) and step in document:
            document = document[step]
        elif isinstance(document, list) and step.isdecimal() and int(step) < len(document):
            document = document[int(step)]
        else:
            raise Unusable(ABSENT if isinstance(document, dict | list) else "not_a_number")
    return document


def number_at(document: object, path: str | Sequence[str] | None, *, is_state: bool) -> float:
    value = _at(document, path)
    if is_state and (word := str(value).strip().lower()) in _STATES:
        return _STATES[word]
    try:
        if isinstance(value, float | str):
            return float(value)
    except ValueError:
        pass
    raise Unusable("not_a_number")


def time_at(document: object, path: str | Sequence[str]) -> float:
    """Unix seconds, from those, from milliseconds, or from ISO 8601 with its zone."""
    try:
        value = _at(document, path)
        if isinstance(value, float):
            return value / 1000 if value > _LATEST_SECONDS else value
        if isinstance(value, str) and (moment := datetime.fromisoformat(value)).tzinfo:
            return moment.timestamp()
    except (Unusable, ValueError, OverflowError):
        pass
    raise Unusable("bad_time")
