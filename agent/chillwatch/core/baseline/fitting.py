"""Start a baseline's filters on the slots of a healthy period."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from chillwatch.core.baseline.filter import BUMPS, HEALTHY, Filter, packed, point_of, terms_at
from chillwatch.core.baseline.slots import rows_of
from chillwatch.core.baseline.stored import TERMS, Offset, Part, Surface
from chillwatch.core.errors import InputError
from chillwatch.core.intake.features import AXES, INDEX, STANDSTILL, STEPS
from chillwatch.core.machine.scope import Basis, Readings
from chillwatch.core.series import DAY, Flags, Floats, stretches
from chillwatch.core.table import Table

LEAST_HOURS, LEAST_SLOTS = 5.0, 20
LEAST_STANDSTILL_HOURS = 8.0

# Steps along the axes that matter about equally. Air swings further than a tower's water.
SCALES = {False: (0.35, 3.0, 1.5, 0.3), True: (0.35, 4.5, 1.5, 0.3)}
# Percent of power, with its standard deviation: for a kelvin of lift, and of leaving water alone.
POWER_PER_KELVIN, LEAVING_BY_ITSELF = (2.8, 1.2), (0.0, 0.4)
# Standard deviations of the terms before any data: of the features in the filter's unit, and of
# power in percent.
_FEATURE_PRIOR = (50, 20, 6, 4, 8, 5, 0.8, 2, 1.5, 3, 3, *[4.0] * BUMPS, 0, 0)
_BY_TEMPERATURES = np.multiply((POWER_PER_KELVIN[1], LEAVING_BY_ITSELF[1]), SCALES[False][1:3])
POWER_PRIOR = (50, 12, *_BY_TEMPERATURES, 8, 4, 0.4, 1.2, 0.2, 3, 3, *[3.0] * BUMPS, 0, 0)
_COOLING = ("evaporator_delta", "capacity", "condenser_delta", "heat_rejected")
# A few days with another pump must not be put down to those days' temperatures.
_FLOWS, _EXTRA_PUMP = ("chilled_flow", "condenser_flow"), 10.0  # percent above the usual flow
_LEAST_UNIT = {False: 0.4, True: 0.8}  # in a feature's steps; by whether it is power
_LEAST_ROUGH, _LEAST_WANDER = 0.1, 0.04
OUTLIER, MAD = 3.0, 1.48
_STANDBY_BELOW = 2.5  # in ln(load) under the median: it was not yet known what running is
_VISITED_SLOTS = 4  # a pull-down passes through points that must not count as seen

# A change inside the period must be this large in steps, and in days' wander. Water flows are
# left out: pumps are staged for days on end.
_CHANGE_STEPS, _CHANGE_WANDERS, _CHANGE_SIDE_HOURS, _CHANGE_CUTS = 2.5, 6.0, 24.0, 120
_MAY_CHANGE = (
    "power", "evaporator_approach", "condenser_approach", "condenser_split", "subcooling",
    "discharge_superheat", "oil_sump_temp", "suction_superheat",
)  # fmt: skip


def fit_part(slots: Readings, names: Sequence[str], basis: Basis) -> Part:
    """`names` are the features and `extra_` points to learn, where the slots have them."""
    hours = float(slots["hours"].sum())
    if len(slots.absent) < LEAST_SLOTS or hours < LEAST_HOURS:
        raise InputError(
            f"too little steady running for a baseline: {hours:.1f} hours, where "
            f"{LEAST_HOURS:.0f} hours and {LEAST_SLOTS} rows are the least; check the period, the "
            "units, and that entering and leaving water are not swapped"
        )
    slots = rows_of(slots, slots["load"] > np.median(slots["load"]) - _STANDBY_BELOW)
    fits = _fits(slots, names, basis)
    changes = [change for fit in fits if (change := fit.change())]
    _, cut, name = max(changes, default=(0, len(slots.absent), ""))
    return Part(
        basis=basis,
        hours=round(hours, 1),
        spans=spans_of(slots),
        surfaces=tuple(fit.surface(cut) for fit in fits),
        changed=(float(slots["date"][cut]) * DAY, name) if name else None,
    )


def fit_surfaces(slots: Readings, names: Sequence[str], basis: Basis) -> list[Surface]:
    return [fit.surface(len(slots.absent)) for fit in _fits(slots, names, basis)]


def _fits(slots: Readings, names: Sequence[str], basis: Basis) -> list["_Fit"]:
    known = [name for name in names if np.isfinite(slots[name]).mean() > 0.5]
    features = [name for name in known if name in INDEX and name != "power"]
    extras = [name for name in known if name not in INDEX and not _counts_up(slots[name])]
    fits = [_Fit(slots, group, basis, None) for group in (features, extras) if group]
    if "power" in known:
        metered = np.isfinite(slots["capacity"]).mean() > 0.5
        fits.append(_Fit(slots, ["power"], basis, _COOLING[bool(metered)]))
    return fits


def spans_of(slots: Readings) -> dict[str, tuple[float, float]]:
    spans = {}
    for axis in AXES[:3]:
        if len(seen := np.sort(slots[axis][np.isfinite(slots[axis])])) >= 2 * _VISITED_SLOTS:
            low, high = seen[[_VISITED_SLOTS - 1, -_VISITED_SLOTS]].round(3).tolist()
            spans[axis] = low, high
    return spans


def fit_standstill(slots: Readings) -> dict[str, Offset]:
    offsets = {}
    for name in STANDSTILL:
        if slots["hours"][known := np.isfinite(slots[name])].sum() >= LEAST_STANDSTILL_HOURS:
            usual = float(np.median(slots[name][known]))
            spread = float(np.quantile(np.abs(slots[name][known] - usual), 0.8)) / 1.28
            offsets[name] = Offset(round(usual, 3), round(spread, 3))
    return offsets


class _Regression(NamedTuple):
    left: Floats  # clipped
    rough: Floats
    normal: Floats
    step: Floats
    taming: Floats  # what brings the outliers in


class _Fit:
    """A robust regression, to learn how rough the site is and whether it held still."""

    def __init__(self, slots: Readings, names: list[str], basis: Basis, cooling: str | None):
        self._slots, self._names, self._cooling = slots, names, cooling
        point = point_of(slots, cooling)
        self._scales = scales = SCALES[basis.sink == "outdoor_air_temp"]
        self._centre = np.array([_median(axis) for axis in point.T]).round(3)
        self._terms = terms_at(np.nan_to_num((point - self._centre) / scales))[:, HEALTHY]
        values = np.column_stack([slots[name] for name in names]) + 0 * point[:, :1]
        self._usual = np.array([_median(column) for column in values.T])
        values = values - self._usual
        self._steps = np.array(
            [
                STEPS[INDEX[name]] if name in INDEX else _extras_step(column, usual)
                for name, column, usual in zip(names, values.T, self._usual, strict=True)
            ]
        )
        self._expected = np.zeros((TERMS, len(names)))  # what physics says, before any data
        by_lift = POWER_PER_KELVIN[0] * np.array(scales[1:3]) * bool(basis.sink)
        if cooling:
            self._expected[1:3, 0] = 90 * scales[0], by_lift[0]
        elif basis.load in ("power", "motor_current"):
            self._expected[1:4, np.isin(names, _COOLING)] = np.c_[
                [100 * scales[0], -by_lift[0], POWER_PER_KELVIN[0] * scales[2]]
            ]
        for column in np.flatnonzero(np.isin(names, _FLOWS)).tolist():
            flow = values[:, column]
            flow[flow > max(_EXTRA_PUMP, 2 * OUTLIER * MAD * _median(np.abs(flow)))] = 0
        self._seen, self._known = values + self._usual, np.isfinite(values)
        self._values = np.nan_to_num(values - self._terms @ self._expected[HEALTHY])
        self._hours = np.minimum(slots["hours"], 1)

    def _prior(self, unit: Floats) -> Floats:
        return np.array(POWER_PRIOR) / unit[0] if self._cooling else np.array(_FEATURE_PRIOR)

    def _regress(self, cut: int) -> _Regression:
        """With a step at this slot."""
        terms = np.column_stack([self._terms, np.arange(len(self._terms)) >= cut])
        values, rough = self._values, self._steps
        ridge = np.diag(np.append(self._prior(self._steps)[HEALTHY] ** -2.0, 1e-4))
        weighted = terms.T * self._hours
        normal = weighted @ terms + ridge
        solver = np.linalg.solve(normal, weighted)
        middles = len(terms) - 1 - self._known.sum(axis=0) // 2  # the unknown sort first
        for _ in range(8):
            fitted = terms @ (coefficients := solver @ values)
            left = np.where(self._known, self._values - fitted, 0)
            typical = np.sort(np.abs(left), axis=0)[middles, range(len(rough))]
            rough = np.maximum(MAD * typical, _LEAST_ROUGH * self._steps)
            left = np.clip(left, -OUTLIER * rough, OUTLIER * rough)
            values = fitted + left
        return _Regression(left, rough, normal[:-1, :-1], coefficients[-1], values - self._values)

    def _wander(self, left: Floats) -> Floats:
        """Of the means of each half day of running."""
        halves = list(stretches(np.cumsum(self._hours) // min(12, self._hours.sum() / 4)))
        means = np.array([left[rows].mean(axis=0) for rows in halves])
        shares = np.array([self._hours[rows].sum() for rows in halves]) / self._hours.sum()
        wander: Floats = np.maximum(np.sqrt(shares @ means**2), _LEAST_WANDER * self._steps)
        return wander

    def change(self) -> tuple[float, int, str] | None:
        """The plainest step for good, if there is one: its size, its slot and its feature."""
        clock, watched = np.cumsum(self._hours), np.isin(self._names, _MAY_CHANGE)
        inner = (clock > _CHANGE_SIDE_HOURS) & (clock < clock[-1] - _CHANGE_SIDE_HOURS)
        if not (inner.any() and watched.any()):
            return None
        cuts = np.flatnonzero(inner)[:: inner.sum() // _CHANGE_CUTS + 1]
        left, rough, normal, *_ = self._regress(len(clock))

        def after(columns: Floats) -> Floats:
            return np.cumsum((columns * self._hours[:, None])[::-1], axis=0)[::-1][cuts]

        # What a step at each cut would explain, beyond what the surface can.
        overlap = after(self._terms)
        free = overlap[:, 0] - (overlap * np.linalg.solve(normal, overlap.T).T).sum(axis=1)
        sizes = after(left) / (free[:, None] + 1)
        gains = sizes**2 * free[:, None] / rough**2 * watched
        best = gains.max(axis=1).argmax()
        if (np.abs(sizes[best]) * watched < _CHANGE_STEPS * self._steps / 3).all():
            return None
        cut = int(cuts[best])
        stepped = self._regress(cut)
        least = np.maximum(
            _CHANGE_STEPS * self._steps, _CHANGE_WANDERS * self._wander(stepped.left)
        )
        shares = np.abs(stepped.step) / least * watched
        return (
            (float(shares.max()), cut, self._names[shares.argmax()]) if shares.max() > 1 else None
        )

    def surface(self, cut: int) -> Surface:
        """Slots from the cut on still teach it new operating points, but not their level."""
        left, rough, *_, taming = self._regress(cut)
        unit = np.maximum(rough, _LEAST_UNIT[bool(self._cooling)] * self._steps)
        habits = np.array([self._usual, unit, rough, self._wander(left)])
        live = Filter(
            Surface(
                cooling=self._cooling,
                centre=tuple(self._centre.tolist()),
                scales=self._scales,
                habits=Table.of(self._names, habits),
                mean=Table.of(self._names, self._expected / unit),
                covariance=packed(np.diag(self._prior(unit) ** 2)),
            )
        )
        terms, values = live.read(self._slots)[0], self._seen
        before: Flags = np.arange(len(terms)) < cut
        tamed = values + taming  # on its first day, the filter could not tell an outlier
        for rows in stretches(np.column_stack([self._slots["day"], before])):
            live.update(terms[rows], tamed[rows], self._hours[rows], healthy=before[rows.start])
        surface, known = live.surface(with_change=False), before & self._known[:, 0]
        if self._cooling and known.any():
            drawn, expected = (np.exp(v[known] / 100) for v in (values, live.expect(terms)[0]))
            errors = 100 * (drawn - expected) / drawn.mean()
            fit = round(float(np.sqrt(np.mean(errors**2))), 1), round(float(errors.mean()), 1)
            return replace(surface, fit=fit)
        return surface


def _median(column: Floats) -> float:
    known = column[np.isfinite(column)]
    return float(np.median(known)) if len(known) else 0.0


def _counts_up(values: Floats) -> bool:
    """Running hours and starts leave any baseline, and bear witness to nothing."""
    steps = np.diff(values[np.isfinite(values)])
    return bool((steps >= 0).all() and steps.any())


def _extras_step(values: Floats, usual: float) -> float:
    """Its unit is unknown, so a small change is a share of its own range."""
    return max(_median(np.abs(values)) / 4, 0.002 * abs(usual), 1e-6)
