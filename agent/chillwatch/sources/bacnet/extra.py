"""bacpypes3 is an extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from chillwatch.core.errors import InputError


@contextmanager
def needing_bacpypes() -> Iterator[None]:
    """Around the imports of modules that use it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "bacpypes3":
            raise
        raise InputError("BACnet needs an extra: pip install 'chillwatch[bacnet]'") from None
