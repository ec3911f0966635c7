"""A number, its quality and its age, from a message. A payload is only ever data."""

import json
import math
import re
import time
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from chillwatch.sources.mqtt.paths import Unusable

MAX_PAYLOAD_BYTES = 256_000
LOCAL_ZONE = "local"

_STATES = {"true": 1.0, "on": 1.0, "active": 1.0, "false": 0.0, "off": 0.0, "inactive": 0.0}
_LATEST_SECONDS = 1e11  # a Unix time beyond this is in milliseconds, or finer
_OPC_GOOD = range(192, 220)
# C's printf writes nan and inf, which are not JSON. A string is matched only to pass over it.
_STRING_OR_NAN = re.compile(r'("(?:[^"\\]|\\.)*+"?)|[-+]?\b(?:nan|inf|infinity)\b', re.I | re.S)


def document_of(payload: bytes) -> object:
    """JSON, or else the text as it stands."""
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise Unusable("too_large")
    text = payload.decode("utf-8-sig", "replace").rstrip("\0 \t\r\n")  # C sends its terminator
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_int=float)
    with suppress(ValueError, RecursionError):
        mended = _STRING_OR_NAN.sub(lambda found: found[1] or "NaN", text)
        return json.loads(mended, parse_int=float)
    return text


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "an object or a list"
    return f"{value:g}" if isinstance(value, float) else json.dumps(value)[:40]


def _as_number(value: object) -> float | None:
    with suppress(ValueError):
        return float(value) if isinstance(value, float | str) else None
    return None


def number_of(value: object, *, is_state: bool) -> float:
    if is_state and (word := str(value).strip().lower()) in _STATES:
        return _STATES[word]
    if (number := _as_number(value)) is None:
        raise Unusable("not_a_number", f"{_shown(value)} is not a number")
    return number


def expect_good(quality: object, good: Collection[bool | float | str]) -> None:
    """Without `good`: true, 1, "good", "ok", and OPC DA's good codes."""
    word, number = str(quality).strip().lower(), _as_number(quality)
    if good:
        is_good = any(word == str(each).lower() or number == each for each in good)
    else:
        is_good = word.startswith("good") or word in ("true", "ok") or number in (1, *_OPC_GOOD)
    if not is_good:
        hint = "" if good or number is None else "; if that means good, list it in good = [...]"
        raise Unusable("bad_quality", f"its quality is {_shown(quality)}{hint}")


def expect_unflagged(holder: object) -> None:
    """For want of a quality_path, only the plainest flag counts: `q` may be reactive power."""
    for key in ("q", "quality"):
        flag = holder.get(key) if isinstance(holder, dict) else None
        if flag is False or (isinstance(flag, str) and flag.lower().startswith("bad")):
            raise Unusable("bad_quality", f"its {key} is {_shown(flag)}")


def time_of(value: object, zone: str | None) -> float:
    """Unix seconds, from those down to nanoseconds, or from ISO 8601."""
    if (number := _as_number(value)) is not None and math.isfinite(number):
        while number > _LATEST_SECONDS:
            number /= 1000
        return number
    try:
        moment = datetime.fromisoformat(value if isinstance(value, str) else "")
        if moment.tzinfo:
            return moment.timestamp()
        if zone:
            moment = moment.replace(tzinfo=None if zone == LOCAL_ZONE else ZoneInfo(zone))
            twice = (moment.replace(fold=fold).timestamp() for fold in (0, 1))  # in autumn
            return min(twice, key=lambda wall: abs(wall - time.time()))
    except (ValueError, OverflowError):
        why = f"its time, {_shown(value)}, is neither Unix time nor ISO 8601"
        raise Unusable("bad_time", why) from None
    raise Unusable("bad_time", 'its time has no zone; set time_zone = "UTC", "local" or its name')
