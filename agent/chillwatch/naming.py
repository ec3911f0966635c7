"""From the words that an operator types to chillers and alarms."""

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, get_args

from msgspec import structs

from chillwatch.core.errors import InputError, suggestion
from chillwatch.core.records import FAULTS, ActiveAlarm, AlarmEvent, AlarmKind

if TYPE_CHECKING:
    from chillwatch.store.records import ChillerState

SHORTEST_PREFIX = 3  # so that a mistyped chiller number is not taken for an id
_KINDS = (*get_args(AlarmKind), *FAULTS)


class Alarm(NamedTuple):
    chiller: str
    active: ActiveAlarm

    def __str__(self) -> str:
        active = self.active
        circuit = f" in circuit {active.circuit}" if active.circuit else ""
        return f"{self.chiller} {active.fault or active.kind} alarm {active.alarm}{circuit}"


class Shelved(NamedTuple):
    chiller: str
    cause: str
    circuit: str | None

    def __str__(self) -> str:
        return " ".join(filter(None, self))


def find_chiller(word: str, known: Collection[str]) -> str | None:
    if word in known:
        return word
    alike = [name for name in known if name.casefold() == word.casefold()]
    return alike[0] if len(alike) == 1 else None


def chiller_named(word: str, known: Collection[str]) -> str:
    if name := find_chiller(word, known):
        return name
    raise InputError(f"no chiller {word!r}{suggestion(word, known)}")


def alarms_named(
    words: Sequence[str], chillers: Sequence["ChillerState"], *, several: bool
) -> list[Alarm]:
    """Each word is a chiller, a kind, a fault, a cause, a circuit, or the start of an id."""
    known = [state.id for state in chillers]
    alarms = [Alarm(state.id, active) for state in chillers for active in state.alarms]
    names, kinds, particulars, ids = set[str](), set[str](), set[str](), set[str]()
    for word in words:
        kind = _folded(word)
        prefix = kind.partition("_")[0]  # an event's id is its alarm's, a dash and a count
        found = [each for each in alarms if each.active.alarm.startswith(prefix)]
        if name := find_chiller(word, known):
            names.add(name)
        elif kind in _KINDS:
            kinds.add(kind)
        elif any(kind in _particulars(each.active) for each in alarms):
            particulars.add(kind)
        elif found and len(prefix) >= SHORTEST_PREFIX:
            ids.add(_only(found, several=False)[0].active.alarm)
        else:
            raise InputError(f"no chiller, kind or active alarm is called {word!r}{_list(alarms)}")
    chosen = [
        each
        for each in alarms
        if (not names or each.chiller in names)
        and (not kinds or kinds & {each.active.kind, each.active.fault})
        and particulars <= _particulars(each.active)
        and (not ids or each.active.alarm in ids)
    ]
    if not chosen and not several:
        wanted = f" matches {' '.join(words)!r}" if words else ""
        raise InputError(f"no active alarm{wanted}{_list(alarms)}")
    return _only(chosen, several=several or bool(ids))


def past_alarm_named(words: Sequence[str], events: Iterable[AlarmEvent]) -> list[Alarm]:
    """The one whose id begins with one of the words, and whose chiller any other word is."""
    found = {
        event.alarm: Alarm(event.chiller, _as_active(event))
        for event in events
        if len(rest := [word for word in words if word.casefold() != event.chiller.casefold()]) == 1
        and len(rest[0]) >= SHORTEST_PREFIX
        and event.alarm.startswith(rest[0].casefold())
    }
    return list(found.values()) if len(found) == 1 else []


def marked_alarms_named(
    words: Sequence[str], chillers: Sequence["ChillerState"], events: Sequence[AlarmEvent]
) -> list[Alarm]:
    """Of those that a mark of false is holding back, the one that the words fit."""
    marks = {(e.chiller, e.cause, e.circuit): e for e in events if e.mark == "false"}
    held = []
    for state in chillers:
        keys = ((state.id, m.cause, m.circuit) for m in getattr(state.assessment, "marks", ()))
        alarms = tuple(_as_active(marks[key]) for key in keys if key in marks)
        held.append(structs.replace(state, alarms=alarms))
    return alarms_named(words, held, several=False) if any(each.alarms for each in held) else []


def _as_active(event: AlarmEvent) -> ActiveAlarm:
    told = event.alarm, event.kind, event.fault, event.time
    return ActiveAlarm(*told, False, None, event.circuit, event.cause)


def _particulars(alarm: ActiveAlarm) -> set[str]:
    return {_folded(w) for w in (alarm.cause, *alarm.cause.split(":"), alarm.circuit) if w}


def _only(alarms: list[Alarm], *, several: bool) -> list[Alarm]:
    if len(alarms) > 1 and not several:
        raise InputError(f"{len(alarms)} alarms match: say which, or give --all{_list(alarms)}")
    return alarms


def _list(alarms: Sequence[Alarm | Shelved]) -> str:
    return "".join(f"\n  {alarm}" for alarm in alarms[:20]) + "\n  ..." * (len(alarms) > 20)


def shelves_named(
    words: Sequence[str], chillers: Sequence["ChillerState"], *, several: bool
) -> list[Shelved]:
    """As for alarms. A shelf whose alarm has cleared goes by its chiller, cause and circuit."""
    shelves = {
        Shelved(state.id, shelf.cause, shelf.circuit): [
            alarm
            for alarm in state.alarms
            if (alarm.cause, alarm.circuit) == (shelf.cause, shelf.circuit)
        ]
        for state in chillers
        for shelf in (state.assessment.shelves if state.assessment else ())
    }

    def fits(word: str, shelf: Shelved) -> bool:
        names = [*filter(None, shelf), *shelf.cause.split(":")]
        names += [alarm.kind for alarm in shelves[shelf]]
        by_id = any(alarm.alarm.startswith(word.casefold()) for alarm in shelves[shelf])
        return _folded(word) in map(_folded, names) or (by_id and len(word) >= SHORTEST_PREFIX)

    chosen = [shelf for shelf in shelves if all(fits(word, shelf) for word in words)]
    if not chosen and not several:
        wanted = f" matches {' '.join(words)!r}" if words else ""
        raise InputError(f"no shelf{wanted}{_list(list(shelves))}")
    if len(chosen) > 1 and not several:
        raise InputError(f"{len(chosen)} shelves match: say which, or give --all{_list(chosen)}")
    return chosen


def _folded(word: str) -> str:
    return word.casefold().replace("-", "_").replace(" ", "_")
