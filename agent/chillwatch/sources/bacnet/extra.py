"""bacpypes3 is an extra."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec

from chillwatch.core.errors import InputError

_PACKAGE = "bacpypes3"


@contextmanager
def needing_bacpypes() -> Iterator[None]:
    """Around the imports of modules that use it.

    The package's `__init__` loads its whole device stack, 5 MB that we never call. An empty package
    stands in meanwhile, so that only the modules asked for are loaded.
    """
    if sys.modules.get(_PACKAGE):
        yield
        return
    if not (spec := find_spec(_PACKAGE)):
        raise InputError("BACnet needs an extra: in the checkout, run pip install '.[bacnet]'")
    sys.modules[_PACKAGE] = module_from_spec(spec)
    try:
        yield
    finally:
        del sys.modules[_PACKAGE]
