"""Figures and lists as a reader wants them."""

from collections.abc import Sequence

HOUR = 3600.0
DAY = 24 * HOUR


def plain(text: str, most: int = 200) -> str:
    """On one line, and with nothing that a terminal would obey."""
    line = " ".join(text[: 2 * most].split())[:most]
    return line if line.isprintable() else "".join(c if c.isprintable() else "?" for c in line)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def lasting(seconds: float) -> str:
    for unit, size in (("day", DAY), ("hour", HOUR)):
        if seconds >= 2 * size:
            return counted(round(seconds / size), unit)
    return counted(round(seconds / 60), "minute")


def listed(words: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def few(words: Sequence[str], most: int = 3) -> str:
    return listed([*words[:most], *[f"{len(words) - most} more"] * (len(words) > most)])


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def number(value: float, digits: int = 0, *, signed: bool = False) -> str:
    rounded = round(value, digits) + 0.0  # never -0
    return f"{rounded:{'+' if signed and rounded else ''},.{digits}f}"


def kwh(value: float, *, signed: bool = False) -> str:
    return f"{number(value, signed=signed)} kWh"


def money(value: float, currency: str | None, *, signed: bool = False) -> str:
    digits = 2 if 0 < abs(value) < 10 else 0
    return f"{number(value, digits, signed=signed)} {plain(currency or '')}".rstrip()


def in_circuit(text: str, circuit: str | None) -> str:
    return f"{text} in circuit {plain(circuit)}" if circuit else text
