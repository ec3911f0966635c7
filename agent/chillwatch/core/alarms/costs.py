"""Charge a chiller's problems with its excess power."""

from collections.abc import Sequence

from chillwatch.core.alarms.problems import Problem
from chillwatch.core.energy.accounts import Accounts
from chillwatch.core.energy.days import waste_of
from chillwatch.core.records import Tariff, Waste

_UNNOTICED_HOURS = 2.0  # a problem has been under way for about this long when it is first told


class Costs:
    """`problems` has each scope's list of them."""

    def __init__(
        self, accounts: Accounts, problems: Sequence[list[Problem]], tariff: Tariff | None
    ) -> None:
        self._accounts, self._problems, self._tariff = accounts, problems, tariff

    def excess_kw(self, row: int, length: int) -> float | None:
        now = self._accounts.standing(row, length)
        return (
            round(now.excess.share * now.kw, 1)
            if now and now.kw and now.excess.stands_out
            else None
        )

    def waste(self, problem: Problem, row: int, length: int) -> Waste | None:
        if not ((now := self._accounts.standing(row, length)) and now.kw):
            return None
        # A drifting thermometer beside a leak wastes nothing.
        everyone = [each for own in self._problems for each in own]
        guilty = [each for each in everyone if each.fault] or everyone
        blame, share = (problem in guilty) / len(guilty), now.excess.share
        if problem.counted_kwh is None:
            problem.counted_kwh = now.excess_kwh - share * now.kw * _UNNOTICED_HOURS
        problem.wasted_kwh += blame * (now.excess_kwh - problem.counted_kwh)
        problem.counted_kwh = now.excess_kwh
        if not (blame and now.excess.stands_out):
            return None
        return waste_of(max(problem.wasted_kwh, 0.0), blame * share * now.kwh_a_year, self._tariff)
