"""Decode a baseline or a monitor state of any version so far. Both raise InputError."""

import msgspec
import numpy as np

from chillwatch.core.alarms import state
from chillwatch.core.baseline import stored
from chillwatch.core.errors import InputError
from chillwatch.core.migrations import version1, version2

_DAMAGE = (msgspec.DecodeError, ValueError, KeyError, TypeError, IndexError, RecursionError)
_Baseline = version1.Baseline | version2.Baseline | stored.Baseline


class Versioned(msgspec.Struct):
    format: int


def _as_stored(content: bytes) -> _Baseline:
    content = content.removeprefix(b"\xef\xbb\xbf")
    version = msgspec.json.decode(content, type=Versioned).format
    if version > stored.FORMAT:
        raise InputError(f"baseline format {version} needs a newer chillwatch")
    kinds: dict[int, type[_Baseline]] = {1: version1.Baseline, 2: version2.Baseline}
    return msgspec.json.decode(content, type=kinds.get(version, stored.Baseline))


def canonical(content: bytes) -> bytes:
    """A valid baseline file's content, as its id is taken from it: without a user's formatting."""
    return msgspec.json.encode(_as_stored(content))


def open_baseline(content: bytes) -> stored.Baseline:
    try:
        found = _as_stored(content)
        if isinstance(found, version1.Baseline):
            found = version1.baseline(found)
        if isinstance(found, version2.Baseline):
            with np.errstate(all="ignore"):  # the decoder then checks the ranges of its numbers
                found = msgspec.json.decode(version2.baseline(found).encode(), type=stored.Baseline)
    except _DAMAGE as error:
        raise InputError(f"not a chillwatch baseline: {error}") from None
    return found


def open_state(content: bytes) -> state.Saved:
    try:
        version = msgspec.msgpack.decode(content, type=Versioned).format
        if version > state.FORMAT:
            raise InputError(f"monitor state format {version} needs a newer chillwatch")
        if version == state.FORMAT:
            return msgspec.msgpack.decode(content, type=state.Saved)
        old = msgspec.msgpack.decode(content)
        return version2.state(version1.state(old) if version == 1 else old)
    except _DAMAGE as error:
        raise InputError(f"the saved monitor state is damaged: {error}") from None
