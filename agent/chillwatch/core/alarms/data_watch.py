"""Decide which signals cannot be trusted, and which of them share a cause and so an alarm."""

from collections.abc import Collection, Mapping, Sequence

import msgspec
import numpy as np

from chillwatch.core.alarms.life_cycle import Alarms, key_of
from chillwatch.core.alarms.messages import bad_data
from chillwatch.core.intake.intake import Taken, reasons_of
from chillwatch.core.machine.description import CHILLED, Machine
from chillwatch.core.machine.scope import Scope
from chillwatch.core.machine.signals import signal_named
from chillwatch.core.series import Acts, stretches

FAILED_POLLS = 3
_MOST_POLLS_TO_CLEAR = 192
_CALM = 10  # times the polls to clear: after that long, a new failure is no relapse
_PENDING = "pending"  # a source that speaks when it likes has not spoken yet
# Many controllers blank their refrigerant readings while the compressor is stopped.
_BLANK = ("sentinel", "implausible", "missing", "not_a_number", "reads_zero")


class DataWatch(msgspec.Struct):
    """A signal is distrusted after three bad polls in a row, and trusted after three good ones.

    Each relapse doubles the good polls needed, so that a flaky bus gives one alarm, not hundreds.
    """

    causes: dict[str, dict[str, str]] = {}  # each one's signals, with their reasons
    bad_polls: dict[str, int] = {}
    good_polls: dict[str, int] = {}
    polls_to_clear: int = FAILED_POLLS
    calm_polls: int = _CALM * _MOST_POLLS_TO_CLEAR

    def follow(
        self, machine: Machine, scopes: Sequence[Scope], taken: Taken, alarms: Alarms
    ) -> Acts:
        rows, codes = taken.rows, taken.codes
        off = np.array([each.off for each in taken.scopes], bool).reshape(-1, len(rows)).T
        keys = np.column_stack(
            [codes, off & codes.any(axis=1, keepdims=True), np.zeros(len(rows), bool)]
        )
        keys[list(rows.reasons), -1] = 1 + np.array(list(rows.reasons), int) % 2
        for alike in stretches(keys):
            first = alike.start
            reasons = reasons_of(machine.signals, codes[first], rows.reasons.get(first, {}))
            stopped = {
                scope.circuit for scope, is_off in zip(scopes, off[first], strict=True) if is_off
            }
            if off[first, :1].any():
                stopped = {None, *machine.circuits}
            # Further polls like these change nothing.
            counted = (self.polls_to_clear + FAILED_POLLS) if self.causes else FAILED_POLLS
            for row in range(first, min(alike.stop, first + counted)):
                before = set(self.causes)
                if self.observe(reasons, machine.signals, stopped):
                    yield row
                    self._tell(float(rows.wall[row]), scopes, alarms, before)
            if not (self.causes or self.bad_polls):
                calm = self.calm_polls + max(alike.stop - first - counted, 0)
                self.calm_polls = min(calm, _CALM * _MOST_POLLS_TO_CLEAR)

    def _tell(self, wall: float, scopes: Sequence[Scope], alarms: Alarms, before: set[str]) -> None:
        for detail in alarms.details():
            if detail.cause in before - self.causes.keys():
                alarms.end(wall, key_of(detail), "These readings are usable again.")
        needed = {*CHILLED}
        for scope in scopes:
            needed.update(scope.load_signals, scope.signals_of(("sink",)))
        for cause, held in self.causes.items():
            detail = bad_data(cause, held, not scopes or not needed.isdisjoint(held))
            told = next((each for each in alarms.details() if each.cause == cause), None)
            if told is None or set(told.signals) != set(detail.signals):
                if told and told.circuit != detail.circuit:
                    alarms.end(wall, key_of(told), "Some of these readings are usable again.")
                alarms.report(wall, detail)

    def observe(
        self, reasons: Mapping[str, str], signals: Collection[str], stopped: Collection[str | None]
    ) -> bool:
        """Count one poll, with these circuits stopped. Returns whether `causes` changed."""
        known = {name for held in self.causes.values() for name in held}
        self.bad_polls = {
            name: min(self.bad_polls.get(name, 0) + 1, FAILED_POLLS)
            for name, reason in reasons.items()
            if reason != _PENDING
            and not (reason in _BLANK and stopped and signal_named(name).circuit in stopped)
        }
        if not (self.causes or self.bad_polls):
            self.calm_polls += self.calm_polls < _CALM * _MOST_POLLS_TO_CLEAR
            return False
        self.good_polls = {n: self.good_polls.get(n, 0) + 1 for n in known if n not in reasons}
        back = {n for n, polls in self.good_polls.items() if polls >= self.polls_to_clear}
        back |= known.difference(signals)
        if back:
            self._release(back)
        still = {name for held in self.causes.values() for name in held} if back else known
        lost = {n: reasons[n] for n, polls in self.bad_polls.items() if polls >= FAILED_POLLS}
        new = {name: why for name, why in lost.items() if name not in still}
        if new and not known:
            relapse = self.calm_polls < _CALM * self.polls_to_clear
            doubled = min(2 * self.polls_to_clear, _MOST_POLLS_TO_CLEAR)
            self.polls_to_clear, self.calm_polls = doubled if relapse else FAILED_POLLS, 0
        if new:
            self._admit(new, everything=len(lost) == len(signals))
        return bool(back or new)

    def _release(self, back: set[str]) -> None:
        for cause, held in list(self.causes.items()):
            rest = {name: why for name, why in held.items() if name not in back}
            # Once anything gets through again, what is still wrong has a cause of its own.
            if rest and (rest == held or cause.startswith("sensor:")):
                self.causes[cause] = rest
            else:
                del self.causes[cause]

    def _admit(self, new: dict[str, str], everything: bool) -> None:
        frozen = {name: why for name, why in new.items() if why == "frozen"}
        if len(frozen) >= 3 or (frozen and "frozen" in self.causes):
            self.causes["frozen"] = self.causes.get("frozen", {}) | frozen
            new = {name: why for name, why in new.items() if name not in frozen}
        elif everything and (len(new) > 1 or not self.causes):
            self.causes["link"], new = self.causes.get("link", {}) | new, {}
        for why in dict.fromkeys(new.values()):
            together = {name: reason for name, reason in new.items() if reason == why}
            self.causes["sensor:" + ",".join(together)] = together
