"""Carry out what an operator does, and keep the log of it."""

from collections.abc import Sequence

from chillwatch.core.alarms import actions
from chillwatch.core.alarms.life_cycle import Alarms, key_of
from chillwatch.core.alarms.state import Saved
from chillwatch.core.alarms.watch import Watch
from chillwatch.core.diagnosis.beliefs import Carried
from chillwatch.core.errors import InputError, suggestion
from chillwatch.core.intake.features import FEATURES, INDEX
from chillwatch.core.machine.signals import signal_named
from chillwatch.core.records import Entry, EntryKind, rfc3339


class ServiceLog:
    """Each call appends to `entries`, which the caller drains."""

    def __init__(self, chiller: str, state: Saved, alarms: Alarms) -> None:
        self._chiller, self._state, self._alarms = chiller, state, alarms
        self.entries: list[Entry] = []

    def enter(self, wall: float, kind: EntryKind, text: str, by: str | None = None) -> None:
        self.entries.append(
            Entry(chiller=self._chiller, time=rfc3339(wall), kind=kind, text=text, by=by)
        )

    def obey(self, action: actions.Action, wall: float, watches: Sequence[Watch]) -> None:
        """Raises InputError, having changed nothing, if it cannot be done."""
        alarms, by, note = self._alarms, action.by, action.note
        remark = f" {note}" if note else ""
        match action:
            case actions.Acknowledge():
                alarms.acknowledge(wall, action.alarm, action=action)
            case actions.Shelve():
                alarms.shelve(wall, action.alarm, action.until, action=action)
            case actions.Unshelve():
                alarms.unshelve(wall, (action.cause, action.circuit), action=action)
            case actions.MarkAlarm():
                self._mark(wall, action, watches)
                self.enter(wall, "mark", f"Alarm {action.alarm} was {action.mark}.{remark}", by)
            case actions.Note():
                self.enter(wall if action.time is None else action.time, "note", note or "", by)
            case actions.Accept():
                self._accept(wall, action.signals, action.force, watches)
                self.enter(wall, "accept", f"Re-zeroed {', '.join(action.signals)}.{remark}", by)
            case actions.UndoAccept():
                names = self._undo(action.signals, watches)
                self.enter(wall, "undo", f"Undid the re-zeroing of {', '.join(names)}.{remark}", by)
            case actions.Maintain():
                self.maintain(wall, action.until, note, by)
            case actions.Relearn():
                self._end_for_learning(wall, action.force)
                self.enter(wall, "baseline", f"Learning was restarted.{remark}", by)

    def _mark(self, wall: float, action: actions.MarkAlarm, watches: Sequence[Watch]) -> None:
        alarms, name = self._alarms, action.alarm
        if action.mark == "confirmed":
            for old in [each.alarm for each in alarms.marks.values() if each.alarm.id == name]:
                name = alarms.report(wall, old.detail, old.episode, old.waste)
                for watch in watches:
                    watch.problems.take_back(key_of(old.detail))
            alarms.acknowledge(wall, name, "confirmed", action=action)
            return
        detail = alarms.named(name).detail
        if detail.kind == "data" and not detail.cause.startswith("check:"):
            raise InputError("missing or unusable readings are no false alarm; shelve it instead")
        self._alarms.dismiss(wall, action.alarm, action=action)
        for watch in watches:
            watch.problems.dismiss(key_of(detail))

    def _accept(
        self, wall: float, signals: Sequence[str], force: bool, watches: Sequence[Watch]
    ) -> None:
        known = {name for watch in watches for name in watch.signals_of(learned=True)}
        if not signals:
            raise InputError("name the signals to re-zero")
        if not known:
            raise InputError(f"{self._chiller} has no baseline yet, so there is nothing to re-zero")
        for name in signals:
            if name not in known:
                raise InputError(f"{name!r} is not watched{suggestion(name, sorted(known))}")
        for watch in () if force else watches:
            for problem in watch.problems.active:
                rests = (FEATURES[INDEX[name]].signals for name in problem.rests_on)
                shown = {name for each in rests for name in watch.scope.signals_of(each)}
                if problem.fault and (hidden := shown.intersection(signals)):
                    raise InputError(
                        f"the {problem.fault} alarm rests on {min(hidden)}, and re-zeroing it "
                        "would hide the fault; if the sensor was wrong, give --force"
                    )
        self._state.offsets.accept(signals)
        for watch in watches:
            own = [
                signal_named(name).name
                for name in signals
                if name in watch.signals_of(learned=True)
            ]
            for problem in watch.problems.led_by(own):
                watch.problems.end(wall, problem, "The change was accepted.")
            watch.examiner.forget()
            watch.memory.problems.beliefs = Carried()

    def _undo(self, signals: Sequence[str], watches: Sequence[Watch]) -> Sequence[str]:
        offsets = self._state.offsets
        names = tuple(dict.fromkeys(signals or offsets.errors))
        if not names or not offsets.errors.keys() >= set(names):
            accepted = ", ".join(offsets.errors) or "none"
            raise InputError(f"that was not re-zeroed; the signals that were: {accepted}")
        offsets.undo(names)
        for watch in watches:
            watch.examiner.forget()
        return names

    def maintain(self, wall: float, until: float | None, note: str | None, by: str | None) -> None:
        if until is None and self._state.maintenance_until is None:
            raise InputError(f"{self._chiller} is not in maintenance")
        if until is not None and until <= wall:
            raise InputError(f"the maintenance would have ended at {rfc3339(until)}")
        self._state.maintenance_until, self._state.maintenance_by = until, by if until else None
        text = "Maintenance ended." if until is None else f"In maintenance until {rfc3339(until)}."
        self.enter(wall, "maintenance", f"{text} {note}" if note else text, by)

    def _end_for_learning(self, wall: float, force: bool) -> None:
        active = [each for each in self._alarms.details() if each.kind != "data"]
        if active and not force:
            raise InputError(
                f"the {active[0].fault or active[0].kind} alarm is active, and what it found would "
                "be learned as healthy; wait until it clears, or give --force"
            )
        ended = (*map(key_of, active), *self._alarms.marks, ("baseline", None), ("state", None))
        for key in ended:
            self._alarms.end(wall, key, "An operator restarted learning of the baseline.")
