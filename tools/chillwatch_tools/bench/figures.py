"""A measured figure."""

from dataclasses import dataclass

from chillwatch.core.errors import InputError


class Unavailable(InputError):
    """This machine lacks something that a measurement needs."""


@dataclass(frozen=True)
class Figure:
    what: str
    ours: str
    rival: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None


def at_most(what: str, ours: float, rival: float, form: str, limit: float | None) -> Figure:
    """A cost against another. `form` formats both, such as "{:.0f} us"."""
    target, met = (f"at most {limit:.3g}x", ours / rival <= limit) if limit else ("", None)
    return Figure(what, form.format(ours), form.format(rival), f"{ours / rival:.3g}x", target, met)


def within(what: str, ours: float, limit: float, unit: str) -> Figure:
    return Figure(what, f"{ours:.1f} {unit}", target=f"at most {limit} {unit}", met=ours <= limit)


def never(what: str, count: int) -> Figure:
    return Figure(what, f"{count:,}", target="0", met=not count)
