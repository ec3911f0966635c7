"""One simulated machine through time, from which logs with any causes can be cut."""

from collections.abc import Sequence

import numpy as np

from chillwatch.core.machine.description import Machine
from chillwatch.core.rows import Rows
from chillwatch.core.series import Floats
from chillwatch_tools.physics import Plant
from chillwatch_tools.physics.dice import Dice
from chillwatch_tools.training import symptoms
from chillwatch_tools.training.causes import Cause, inflict, misread
from chillwatch_tools.training.sites import conditions_of
from chillwatch_tools.training.symptoms import State

_ROUGH_SHARE = 0.65


class Life:
    """`eventful` has the times at which causes will begin."""

    def __init__(
        self,
        dice: Dice,
        plant: Plant,
        machine: Machine,
        times: Floats,
        eventful: list[float],
        unrest: float,
    ) -> None:
        self._dice, self.plant, self.machine, self.times = dice, plant, machine, times
        self._conditions = conditions_of(dice, plant, times, eventful, unrest)
        self._healthy = plant.state(self._conditions)
        self._state = dict(self._healthy)
        if dice.chance(_ROUGH_SHARE):
            symptoms.roughen(dice, plant, self._state, times, self._conditions)

    def between(self, start: float, end: float) -> slice:
        return slice(*np.searchsorted(self.times, (start, end)).tolist())

    def suffer(self, cause: Cause) -> None:
        """Every later log has this cause too."""
        self._state = self._with(slice(None), [cause])

    def rows(self, rows: slice, causes: Sequence[Cause] = ()) -> Rows:
        times, state = self.times[rows], self._with(rows, causes)
        return Rows.logged(times, self.plant.instruments.read(times, state, self._dice.random))

    def _with(self, rows: slice, causes: Sequence[Cause]) -> State:
        dice, plant, times = self._dice, self.plant, self.times[rows]
        state, healthy = (
            {n: v[rows] for n, v in each.items()} for each in (self._state, self._healthy)
        )
        for cause in causes:
            if cause.signal:
                misread(dice, cause, plant, self.machine, times, state)
            else:
                inflict(
                    dice, cause, plant, self.machine, times, self._conditions[rows], healthy, state
                )
        symptoms.restate(plant, state)
        return state
