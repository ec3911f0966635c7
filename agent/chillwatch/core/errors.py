"""The error that users are meant to read."""

from collections.abc import Iterable


class InputError(Exception):
    """Bad input. The message names the file, the place and the cause; commands exit 2."""


def suggestion(word: str, known: Iterable[str], listing: str = "expected one of") -> str:
    """Return "; did you mean ...?" with the nearest known names, or list them if none is near."""
    from difflib import get_close_matches  # a daemon with a good config never needs its memory

    by_folded = {name.casefold(): name for name in known}
    near = get_close_matches(word[:100].casefold(), by_folded, n=3)
    if near:
        return "; did you mean " + " or ".join(repr(by_folded[name]) for name in near) + "?"
    return f"; {listing} " + ", ".join(by_folded.values())
