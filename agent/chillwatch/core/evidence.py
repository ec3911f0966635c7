"""Run each steady sample through the network.

A sample joins the view as its newest member and gets its own dropout masks. At the end of each
spell, the spell's outputs are averaged into one finding.
"""

import numpy as np

from chillwatch.core import window
from chillwatch.core.diagnosis.inputs import INPUTS, network_input, traits_of
from chillwatch.core.diagnosis.model import Model
from chillwatch.core.finding import Finding, Interpreter
from chillwatch.core.intake.features import (
    RUNNING,
    Flags,
    Floats,
)
from chillwatch.core.intake.quality import HOUR
from chillwatch.core.machine.scope import AXES, Scope
from chillwatch.core.predictor import Surface
from chillwatch.core.view import Known, View, Viewer, distance, weeks_of
from chillwatch.core.window import History

# A summary of the history costs twenty samples' time, so it is kept while it holds: by whether the
# chiller is this surely healthy, and until two spells in a row lie this far from it.
_PATIENCE = {True: 6 * HOUR, False: 2 * HOUR}
_CALM, _SURPRISE = 0.9, 5.0


class Evidence:
    def __init__(
        self, scope: Scope, watched: Flags, model: Model, history: History, viewer: Viewer
    ) -> None:
        self._model, self._history, self._viewer = model, history, viewer
        self._interpreter = Interpreter(scope, watched, model)
        self._traits = traits_of(scope)
        self._order = (
            slice(None) if model.inputs == INPUTS else [INPUTS.index(n) for n in model.inputs]
        )
        self._moments = np.zeros((2, len(model.classes)))
        self._inferences = self._surprises = 0
        self._stale_seconds = 0.0
        self.view: View | None = None

    def take(self, seconds: float, row: Floats, surface: Surface) -> None:
        """Run a steady sample through the network, as the newest member of the window."""
        self._viewer.sample_seconds = seconds
        if self.view is None:
            return
        residuals = row[len(AXES) :] - surface.curves.dot(surface.terms(row[: len(AXES)].tolist()))
        # fmax also stands the lower bound in for a reading that is missing.
        clipped = np.minimum(np.fmax(residuals, self._low), self._high)
        np.arcsinh(clipped * self._gain + self._offset, self._scores)
        self._moments += self._model.infer(self._input[self._order], self._viewer.memory.draw)
        self._inferences += 1
        self._viewer.memory.draw += 1

    def is_stale(self, finding: Finding) -> bool:
        """Whether the spell just judged makes it worth summarising the history again."""
        view, newest = finding.view, self._history.spells[-1]
        self._stale_seconds += finding.seconds
        odd = distance(newest[window.RESIDUAL] - view.centre[RUNNING], view.sigma) > _SURPRISE
        self._surprises = self._surprises + 1 if odd else 0
        calm = finding.verdict == "healthy" and finding.probabilities[0] > _CALM
        patience = min(_PATIENCE[calm], len(self._history.hours) * HOUR / 8)
        if not (calm or view.window.long) or view.window.seconds < window.WINDOW_SECONDS:
            patience = 0
        return self._surprises > 1 or self._stale_seconds >= patience

    def refresh(self, known: Known) -> None:
        """Summarise the history, so that a sample costs a few array operations."""
        view = self.view = self._viewer.view(self._history, known)
        self._stale_seconds = 0.0
        if view is None:
            return
        chosen, centre, focus, sigma = view.window, view.centre, view.focus, view.sigma
        timing = np.array([view.onset == "step", view.onset == "ramp", weeks_of(chosen.seconds)])
        drift = self._model.noise.drift
        self._input = network_input(focus, sigma, drift, view.expected, self._traits, timing)
        self._scores = self._input[RUNNING]
        present, share = focus[RUNNING] == focus[RUNNING], 1 / (len(chosen.rows) + 1)
        self._low, self._high = np.where(present, chosen.low, 0), np.where(present, chosen.high, 0)
        self._gain = np.where(present, share / sigma[RUNNING], 0)
        self._offset = np.where(present, ((focus - share * centre) / sigma)[RUNNING], 0)

    def discard(self) -> None:
        self._moments[:] = self._inferences = 0

    def conclude(self, seconds: float, vouched: bool) -> Finding | None:
        """What the spell's samples came to."""
        if self.view is None or not self._inferences:
            return None
        moments = self._moments / self._inferences
        self.discard()
        return self._interpreter.interpret(self.view, moments, seconds, vouched)
