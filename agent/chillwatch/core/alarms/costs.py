"""Charge a chiller's problems with its excess power."""

from collections.abc import Sequence

from msgspec import structs

from chillwatch.core.alarms.problems import Problem
from chillwatch.core.diagnosis.averages import HALF_DAY, SHIFT
from chillwatch.core.energy.accounts import Accounts
from chillwatch.core.energy.use import cost_of
from chillwatch.core.records import Waste

_UNNOTICED_HOURS = 2.0  # a problem has been under way for about this long when it is first told
_STEP_SIGMAS = 3.0  # a standing problem keeps its cost, unless its last week departs so far


class Costs:
    """`problems` has each scope's list of them."""

    def __init__(self, accounts: Accounts, problems: Sequence[list[Problem]]) -> None:
        self._accounts, self._lately, self._problems = accounts, accounts.lately, problems

    def excess_kw(self, row: int, length: int) -> float | None:
        now = self._lately.over(row, length) if self._accounts.in_kw else None
        return round(now.share * now.load, 1) if now and now.stands_out else None

    def ended(self, row: int) -> None:
        """The days of a problem that is over are no present waste."""
        self._lately.restart(row, SHIFT)

    def worsened(self, row: int) -> None:
        """A problem that is at its worst no longer costs what it did when it was mild."""
        self._lately.catch_up(row)

    def waste(self, problem: Problem, row: int, length: int) -> Waste | None:
        # A drifting thermometer beside a leak wastes nothing, and leaves the leak's cost as it is.
        everyone = [each for own in self._problems for each in own]
        guilty = [each for each in everyone if each.fault] or everyone
        new, tariff = problem.counted_kwh is None and problem in guilty, self._accounts.tariff
        length = length if new else HALF_DAY
        if not ((now := self._lately.over(row, length)) and self._accounts.in_kw):
            return None
        present, week = (self._lately.present(row, alarmed=each) for each in (True, False))
        if (
            new
            or not present
            or abs((week or now).share - present.share) > _STEP_SIGMAS * present.sigma
        ):
            self._lately.restart(row, length)
            present = self._lately.present(row, alarmed=True)
        blame, (excess_kwh, use) = (problem in guilty) / len(guilty), self._accounts.totals(row)
        if problem.counted_kwh is None:
            problem.counted_kwh = excess_kwh - now.share * now.load * _UNNOTICED_HOURS
        problem.wasted_kwh += blame * (excess_kwh - problem.counted_kwh)
        problem.counted_kwh = excess_kwh
        if not (blame and present and present.stands_out):
            return None
        kwh, rate = max(problem.wasted_kwh, 0.0), use.rate(blame * present.share, tariff)
        return Waste(kwh=round(kwh, 1), cost=cost_of(kwh, tariff), **structs.asdict(rate))
