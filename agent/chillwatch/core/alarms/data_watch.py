"""Decide which signals cannot be trusted, and which of them share a cause and so an alarm."""

from collections.abc import Collection, Mapping

import msgspec

from chillwatch.core.intake.quality import HOUR
from chillwatch.core.machine.signals import signal_named

FAILED_POLLS = 3
_MOST_POLLS_TO_CLEAR = 192
_CALM = 10  # times the polls to clear: after that long, a new failure is no relapse
_DOUBT_SECONDS = 2 * HOUR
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
    doubted: dict[str, tuple[str, float]] = {}  # a reason, and the running time that it has held
    frozen: dict[str, float] = {}  # see `QualityCheck`

    def weigh_doubts(self, doubts: Mapping[str, str], running_seconds: float) -> dict[str, str]:
        """Reasons for the readings that others have contradicted for hours of running."""
        for name in doubts.keys() | self.doubted.keys():
            why, seconds = self.doubted.get(name, ("", 0.0))
            seconds += running_seconds if name in doubts else -running_seconds
            self.doubted[name] = doubts.get(name, why), min(seconds, 1.5 * _DOUBT_SECONDS)
            if seconds <= 0:
                del self.doubted[name]
        return {name: why for name, (why, held) in self.doubted.items() if held >= _DOUBT_SECONDS}

    def observe(
        self, reasons: Mapping[str, str], signals: Collection[str], stopped: Collection[str | None]
    ) -> bool:
        """Count one poll, with these circuits stopped. Returns whether `causes` changed."""
        if not (reasons or self.causes or self.bad_polls):
            self.calm_polls += self.calm_polls < _CALM * _MOST_POLLS_TO_CLEAR
            return False
        known = {name for held in self.causes.values() for name in held}
        self.bad_polls = {
            name: min(self.bad_polls.get(name, 0) + 1, FAILED_POLLS)
            for name, reason in reasons.items()
            if reason != _PENDING
            and not (reason in _BLANK and stopped and signal_named(name).circuit in stopped)
        }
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
