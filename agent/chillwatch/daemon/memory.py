"""Keep glibc from holding memory that the daemon does not use. Other C libraries need no asking."""

import ctypes

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Each link's thread would get a heap of its own, though Python runs one at a time."""
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_ARENA_MAX, 1)


def return_freed_memory() -> None:
    """After a burst of work, such as loading or fitting."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
