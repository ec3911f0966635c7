"""Where in a JSON payload a value is: keys, list positions, and `[KEY=TEXT]` for a member."""

import re
from collections.abc import Sequence

ABSENT = "no_such_path"

_STEP = re.compile(r"(?:\[[^\[\]=]+=[^\]]*\]|[^.])*")  # a tag's name may hold dots
_PICK = re.compile(r"([^\[]*)\[([^\[\]=]+)=([^\]]*)\]")
# The keys by which publishers name a list's members, and those that never do.
_NAMING = frozenset(("id", "name", "tag", "tagname", "tag_name", "key", "n", "point", "address"))
_CHANGING = frozenset(("v", "val", "value", "q", "quality", "state", "status"))


class Unusable(Exception):
    """Its arguments are the reason and, where that does not say it all, a sentence."""


def _steps(path: str | Sequence[str] | None) -> Sequence[str]:
    if not isinstance(path, str):
        return path or ()
    steps, position = [], 0
    while position <= len(path) and (step := _STEP.match(path, position)):
        steps.append(step[0])
        position = step.end() + 1
    return steps


def path_mistake(path: str | Sequence[str] | None) -> str | None:
    for step in _steps(path) if isinstance(path, str) else ():
        if "[" in step and "=" in step and not _PICK.fullmatch(step):
            return f'{step!r}: pick a member of a list as in "values[id=OAT].v"'
    return None


def _text(value: object) -> str:
    if isinstance(value, float):  # as every JSON number is here
        return f"{value:.15g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _names(member: object) -> dict[str, str]:
    """What tells a list's member from its neighbours, and so should never change."""
    fields = member if isinstance(member, dict) else {}
    named = {key: _text(value) for key, value in fields.items() if key.lower() in _NAMING}
    return named or {
        key: value
        for key, value in fields.items()
        if isinstance(value, str) and value[:1].isalpha() and key.lower() not in _CHANGING
    }


class Path:
    """It remembers what it has found at each list position, and distrusts one that has changed."""

    def __init__(self, path: str | Sequence[str] | None) -> None:
        self._steps = _steps(path)
        self._members: dict[int, object] = {}  # by step: its member's names, or the list's length
        self._moved: str | None = None

    def trail(self, document: object) -> list[object]:
        """The document, and each part of it on the way to the value, which is last."""
        if self._moved:
            raise Unusable("list_moved", self._moved)
        trail = [document]
        for depth in range(len(self._steps)):
            trail.append(self._step(trail[-1], depth))
        return trail

    def _step(self, part: object, depth: int) -> object:
        step = self._steps[depth]
        if not isinstance(part, dict | list):
            why = "it is not a JSON object or list" if depth == 0 else f"nothing holds {step!r}"
            raise Unusable("not_a_number", why)
        if isinstance(part, dict) and step in part:
            return part[step]
        if isinstance(part, list) and step.isdecimal() and int(step) < len(part):
            self._expect_unmoved(part, depth)
            return part[int(step)]
        if pick := _PICK.fullmatch(step):
            name, key, text = pick.groups()
            members = part.get(name) if name and isinstance(part, dict) else None if name else part
            # Of a tag that changed twice between two messages, the later value comes last.
            for member in reversed(members) if isinstance(members, list) else ():
                if isinstance(member, dict) and key in member and _text(member[key]) == text:
                    return member
        raise Unusable(ABSENT)

    def _expect_unmoved(self, members: list[object], depth: int) -> None:
        step, wanted = self._steps[depth], self._steps[depth + 1 : depth + 2]
        names = _names(members[int(step)])
        names = {key: text for key, text in names.items() if key not in wanted}
        mark = names or len(members)
        if self._members.setdefault(depth, mark) != mark:
            key = next(iter(names), "KEY")[:40]
            self._moved = (
                f"its list's members have moved, so position {step} may be another point;"
                f" pick the member by name, with [{key}=NAME] in place of .{step}"
            )
            raise Unusable("list_moved", self._moved)
