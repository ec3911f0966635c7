"""What the diagnosis hands to the outside. Encoded with msgspec, these are the MQTT payloads.

A field that was added after the first release has a default, so that stored records still decode.
"""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Literal, get_args

from msgspec import Struct

Fault = Literal[
    "low_condenser_flow",
    "low_evaporator_flow",
    "refrigerant_leak",
    "refrigerant_overcharge",
    "condenser_fouling",
    "non_condensables",
    "excess_oil",
    "evaporator_fouling",
    "liquid_line_restriction",
    "excess_power",
]
FAULTS: tuple[Fault, ...] = get_args(Fault)

AlarmKind = Literal["fault", "uncertainty", "data"]
AlarmState = Literal["raised", "updated", "acknowledged", "shelved", "cleared"]
EntryKind = Literal["note", "accept", "undo", "maintenance", "mark", "baseline"]
Mark = Literal["false", "confirmed"]
# What a yearly figure rests on: the last 365 days, the hours that were given, or 52 recent weeks.
YearBasis = Literal["last_year", "running_hours", "recent_rate"]
# Why no saving is stated: too little running on one side, or none at like conditions; an
# acceptance, another baseline or a suspected meter.
Unstated = Literal["before", "after", "conditions", "accepted", "baseline", "meter"]

# The first four are verdicts. The others say why there is none: not assessed is never healthy.
Status = Literal[
    "healthy",
    "suspect",
    "fault",
    "uncertain",
    "warming_up",
    "off",
    "unsteady",
    "learning",
    "out_of_range",
    "bad_data",
    "too_few_sensors",
    "maintenance",
]
STATUSES: tuple[Status, ...] = get_args(Status)
VERDICTS = STATUSES[:4]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def rfc3339(wall: float) -> str:
    """Unix time as UTC text, with milliseconds only where there are any."""
    minutes, milliseconds = divmod(round(wall * 1000), 60_000)
    seconds, rest = divmod(milliseconds, 1000)
    hour, clock = _hour(minutes // 60), f"{minutes % 60:02}:{seconds:02}"
    return f"{hour}{clock}.{rest:03}Z" if rest else f"{hour}{clock}Z"


@lru_cache(maxsize=8)
def _hour(hours: int) -> str:
    return (_EPOCH + timedelta(hours=hours)).isoformat()[:14]


class Candidate(Struct, frozen=True):
    fault: Fault
    probability: float
    std: float


class Forecast(Struct, frozen=True):
    """A severity in 30 days' time, if nothing is done."""

    mean: int
    low: int
    high: int
    rule: str


class Severity(Struct, frozen=True):
    """0 to 100, with a 90% interval and the rule that fired most, in words."""

    mean: int
    low: int
    high: int
    rule: str
    in_a_month: Forecast | None = None


class Symptom(Struct, frozen=True):
    """One feature over the last hours. Healthy values lie within 3 `spread` of `expected`."""

    name: str
    label: str
    unit: str  # "K", "degC", "L/s", "kW" or none
    measured: float
    expected: float
    spread: float
    circuit: str | None = None


class Tariff(Struct, frozen=True):
    price_per_kwh: float
    currency: str


class Rate(Struct, frozen=True):
    """What a share of a chiller's power comes to."""

    kwh_a_year: float
    cost_a_year: float | None = None  # null without a price
    currency: str | None = None
    year_basis: YearBasis | None = None


class Waste(Struct, frozen=True):
    """What a problem has wasted since it was noticed, and would in another year of like running."""

    kwh: float
    kwh_a_year: float
    cost: float | None = None  # null without a price
    cost_a_year: float | None = None
    currency: str | None = None
    year_basis: YearBasis | None = None


class Saving(Struct, frozen=True, kw_only=True):
    """Power saved at like conditions, with a 90% interval. The numbers are null if `unstated`."""

    percent: float | None = None
    low: float | None = None
    high: float | None = None
    kwh_a_year: float | None = None
    cost_a_year: float | None = None
    currency: str | None = None
    cv_rmse: float | None = None  # of the power model, in percent
    nmbe: float | None = None
    hours_before: float
    hours_after: float
    year_basis: YearBasis | None = None
    unstated: Unstated | None = None
    days_to_go: int | None = None  # of running, until it is known or can no longer be


class Day(Struct, frozen=True, kw_only=True):
    """One local day's running. A number is null where the signals cannot give it."""

    date: str
    running_hours: float
    assessed_hours: float  # with a verdict
    kwh: float | None = None
    cooling_kwh: float | None = None
    cop: float | None = None
    kw_per_ton: float | None = None
    assessed_kwh: float | None = None  # what the excess was measured on
    excess_kwh: float | None = None  # signed, with a 90% interval
    excess_low: float | None = None
    excess_high: float | None = None
    excess_percent: float | None = None  # also given where there is only motor current
    lift: float | None = None  # K, from the leaving chilled water up to what cools the condenser
    doubted_hours: float | None = None  # in which a meter behind the excess was suspected
    baseline: float | None = None  # counts up with each new baseline, but not with an extension


class Energy(Struct, frozen=True, kw_only=True):
    """Power against what the same cooling took when the chiller was healthy."""

    kw: float | None = None  # over the last hour or so
    expected_kw: float | None = None
    excess_percent: float | None = None
    cv_rmse: float | None = None  # of the power model, in percent
    nmbe: float | None = None
    assumed: str | None = None  # what stands in for a missing flow meter
    today: Day
    total_kwh: float | None = None  # a counter that no midnight resets
    present_percent: float | None = None  # the excess of a week of running, or under its alarm
    wasteful: bool = False  # that excess is plain
    waste: Rate | None = None  # the whole chiller's, with or without an alarm


class AlarmEvent(Struct, frozen=True, kw_only=True):
    schema: int = 1
    id: str
    alarm: str
    chiller: str
    time: str
    kind: AlarmKind
    state: AlarmState
    fault: Fault | None
    candidates: tuple[Candidate, ...]
    uncertainty: float | None
    severity: Severity | None
    signals: tuple[str, ...]  # that moved, or that cannot be trusted; likeliest first
    shelved_until: str | None
    message: str  # the next three, and the waste, as one text in SI units
    summary: str = ""  # what is wrong or, on clearing, why it is over
    symptoms: tuple[Symptom, ...] = ()  # largest first
    advice: str = ""  # what to check first
    circuit: str | None = None
    cause: str = ""  # what a shelf covers: a fault, or such as "sensor:power" or "link"
    episode: str = ""  # the first alarm of this problem, which may have been named since
    excess_kw: float | None = None
    waste: Waste | None = None
    saving: Saving | None = None  # null: an alarm that ends is no proof of a saving
    mark: Mark | None = None
    by: str | None = None  # who acknowledged, shelved or marked it
    note: str | None = None
    witnesses: tuple[Symptom, ...] = ()  # `extra_` points that moved at the same time


class ActiveAlarm(Struct, frozen=True):
    alarm: str
    kind: AlarmKind
    fault: Fault | None
    since: str
    acknowledged: bool
    shelved_until: str | None
    circuit: str | None = None
    cause: str = ""
    waste: Waste | None = None
    mark: Mark | None = None
    by: str | None = None  # who acknowledged or shelved it


class Shelf(Struct, frozen=True):
    """It stands until its time, even if its alarm has cleared."""

    cause: str
    circuit: str | None
    until: str
    by: str | None = None


class Entry(Struct, frozen=True, kw_only=True):
    """A line of the service log: what someone did, or what chillwatch did to the baseline."""

    schema: int = 1
    chiller: str
    time: str
    kind: EntryKind
    text: str
    by: str | None = None


class Assessment(Struct, frozen=True, kw_only=True):
    schema: int = 1
    time: str
    status: Status
    candidates: tuple[Candidate, ...]
    uncertainty: float | None  # 0 to 1
    severity: Severity | None
    alarms: tuple[ActiveAlarm, ...]
    learning: float | None  # progress from 0 to 1 while a baseline is being learned
    name: str | None = None
    circuits: dict[str, Status] = {}
    shelves: tuple[Shelf, ...] = ()
    maintenance_until: str | None = None
    unlearned: tuple[str, ...] = ()  # mapped after the baseline was made, and not yet watched
    accepted: tuple[str, ...] = ()  # signals that were re-zeroed
    energy: Energy | None = None
    marks: tuple[Shelf, ...] = ()  # causes that were marked as false, and are not raised
    maintenance_by: str | None = None
    muted_until: str | None = None  # a second change raises an alarm only once it has a name
    needs_altitude: bool = False  # gauge pressures give changes only
