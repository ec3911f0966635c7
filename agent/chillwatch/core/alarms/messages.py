"""What an alarm says: as data, and last of all as a sentence in a technician's words."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from chillwatch.core.audit.checks import Complaint
from chillwatch.core.baseline.stored import Part
from chillwatch.core.diagnosis.coverage import SHOWN_BY
from chillwatch.core.diagnosis.opinion import LIKELY, Opinion, likely
from chillwatch.core.energy.use import tell_rate, tell_worth
from chillwatch.core.intake.features import FEATURES, INDEX
from chillwatch.core.machine.scope import Scope
from chillwatch.core.machine.signals import signal_named
from chillwatch.core.records import (
    AlarmEvent,
    AlarmKind,
    Candidate,
    Fault,
    Severity,
    Symptom,
    Waste,
    rfc3339,
)

CHECK_FIRST: dict[Fault, str] = {
    "low_condenser_flow": "the condenser water strainer, then the pump, valves and tower sump",
    "low_evaporator_flow": "the chilled water strainer, then the pump, valves and trapped air",
    "refrigerant_leak": "the refrigerant level, then joints, seals and relief valves for a leak",
    "refrigerant_overcharge": "the service log for added refrigerant, then weigh the charge",
    "condenser_fouling": "the condenser tubes for scale or slime, and the water treatment",
    "non_condensables": (
        "condenser pressure against water temperature while stopped, and the purge unit"
    ),
    "excess_oil": "the oil level in the sight glass, and the service log for added oil",
    "evaporator_fouling": "the evaporator tubes for scale, and the refrigerant for oil",
    "liquid_line_restriction": "the filter-drier, then the expansion valve and its strainer",
    "excess_power": "the power meter, then the drive and the compressor",
}
_AIR_COOLED: dict[Fault, str] = {
    "low_condenser_flow": "that every condenser fan turns, and that nothing blocks the air",
    "condenser_fouling": "the condenser coil for dirt, fluff and bent fins",
    "non_condensables": "condenser pressure against the air's temperature while stopped",
}
# The observation that confirms each fault, and so parts it from any look-alike.
_TELLTALE: dict[Fault, str] = {
    "low_condenser_flow": "less water or air through the condenser",
    "low_evaporator_flow": "a lower water pressure drop across the evaporator",
    "refrigerant_leak": "low subcooling or a low level in the sight glass",
    "refrigerant_overcharge": "high subcooling with a cool liquid line",
    "condenser_fouling": "a warm liquid line with the usual subcooling",
    "non_condensables": "a condenser pressure above saturation after a night's stop",
    "excess_oil": "a high oil level",
    "evaporator_fouling": "the usual superheat and refrigerant level",
    "liquid_line_restriction": "a temperature drop across the filter-drier",
    "excess_power": "a clamp meter that agrees with the power reading",
}
_MOST_SYMPTOMS = 5
_WORTH_TELLING = 1.3  # standard deviations
_MAINSTAY = 0.7  # of the leading symptom
_WORSENING = 10  # points of severity in a month


class Detail(Struct, frozen=True, kw_only=True):
    kind: AlarmKind
    cause: str
    circuit: str | None = None
    summary: str
    advice: str = ""
    signals: tuple[str, ...] = ()
    fault: Fault | None = None
    candidates: tuple[Candidate, ...] = ()
    uncertainty: float | None = None
    severity: Severity | None = None
    symptoms: tuple[Symptom, ...] = ()
    witnesses: tuple[Symptom, ...] = ()
    excess_kw: float | None = None
    blinding: bool = False  # it says why the chiller is not being assessed
    size: float = 0.0  # only compared with itself, to tell when the problem has got worse

    @property
    def headlines(self) -> frozenset[str]:
        return frozenset([*self.signals[:1], *(each.fault for each in likely(self.candidates)[:1])])


def fault_label(fault: str) -> str:
    return "non-condensables" if fault == "non_condensables" else fault.replace("_", " ")


def sentence(detail: Detail | AlarmEvent, waste: Waste | None) -> str:
    text = f"Circuit {detail.circuit}: {detail.summary}" if detail.circuit else detail.summary
    if detail.symptoms:
        text += ": " + "; ".join(map(_compare, detail.symptoms))
    text = text.removesuffix(".") + "."
    if detail.witnesses:
        text += f" These moved at the same time: {'; '.join(map(_compare, detail.witnesses))}."
    if detail.excess_kw:
        text += f" About {detail.excess_kw:.1f} kW of excess power."
    if waste:
        so_far = tell_worth(waste.kwh, waste.cost, waste.currency)
        text += f" It has wasted about {so_far} so far, and wastes {tell_rate(waste)}."
    return f"{text} Check first: {detail.advice}." if detail.advice else text


def _score(symptom: Symptom) -> float:
    # What was measured leads.
    halved = 1 + (FEATURES[INDEX[symptom.name]].derived or symptom.name == "power")
    return abs(symptom.measured - symptom.expected) / symptom.spread / halved


def moved(symptoms: Sequence[Symptom], first: Collection[str] = ()) -> list[Symptom]:
    """The symptoms worth telling, largest first. The largest of those named in `first` leads."""
    ranked = sorted(symptoms, key=_score, reverse=True)
    lead = next((each for each in ranked if each.name in first), None)
    ranked.sort(key=lambda each: each is not lead)
    return ranked[:1] + [
        each for each in ranked[1:_MOST_SYMPTOMS] if _score(each) >= _WORTH_TELLING
    ]


def mainstays(symptoms: Sequence[Symptom]) -> frozenset[str]:
    """The features that each carry a good part of a change."""
    least = _MAINSTAY * max(map(_score, symptoms[:1]), default=0)
    return frozenset(each.name for each in symptoms if _score(each) >= least)


def _compare(symptom: Symptom) -> str:
    digits = 0 if symptom.expected >= 100 else 2 if symptom.spread < 0.2 else 1
    unit = f" {symptom.unit}".rstrip()
    return (
        f"{symptom.label} {symptom.measured:.{digits}f}{unit} "
        f"against {symptom.expected:.{digits}f}{unit} expected"
    )


def _advice(fault: Fault, scope: Scope) -> str:
    return (scope.machine.air_cooled and _AIR_COOLED.get(fault)) or CHECK_FIRST[fault]


def diagnosis(
    opinion: Opinion,
    fault: Fault | None,
    known: Collection[str | None],
    taken: Collection[str],
    excess_kw: float | None,
) -> Detail:
    """The detail of a fault alarm or, without a fault, of an uncertainty alarm.

    `known` has the causes of the scope's other problems, and `taken` those of their alarms.
    """
    scope, candidates = opinion.scope, opinion.candidates([*known, fault])
    told = moved(
        opinion.symptoms(recent=bool(known and not fault)), SHOWN_BY[fault] if fault else ()
    )
    witnesses = opinion.witnesses(told[0].name)
    shown = [
        name for each in told for name in scope.signals_of(FEATURES[INDEX[each.name]].signals[:1])
    ]
    sensors = [] if fault else opinion.sensors(known)
    if witnesses and not fault:  # a change that another point shares is no sensor's
        sensors, shown = [], [*shown[1:2], *(each.name for each in witnesses[:1]), *shown]
    suspects = (*(name for name, _ in sensors[:2]), *shown)
    signals = tuple(dict.fromkeys(signal_named(name).name for name in suspects))
    severity = fault and opinion.severity(fault)
    if fault and severity:
        candidates = (opinion.candidate(fault), *candidates)
        summary, advice = _graded(fault, severity), _advice(fault, scope)
    else:
        summary, advice = _unexplained(candidates, sensors, scope, () if witnesses else signals)
    names = (f"change:{name}" for name in (*(each.name for each in told), *INDEX))
    return Detail(
        kind="fault" if fault else "uncertainty",
        cause=fault or next(name for name in names if name not in taken),
        circuit=None if fault and scope.has_water and fault.endswith("_flow") else scope.circuit,
        summary=summary,
        advice=advice,
        signals=signals,
        fault=fault,
        candidates=candidates,
        uncertainty=opinion.uncertainty(candidates[0].fault) if candidates else 1.0,
        severity=severity,
        symptoms=tuple(told),
        witnesses=tuple(witnesses),
        excess_kw=excess_kw,
        size=severity.mean if severity else 10 * opinion.distance,
    )


def _graded(fault: Fault, severity: Severity) -> str:
    label, later = fault_label(fault).capitalize(), severity.in_a_month
    text = f"{label}, severity {severity.mean} of 100 ({severity.low} to {severity.high})"
    if later and later.mean >= severity.mean + _WORSENING:
        text += f" and about {later.mean} in a month"
    return text


def dated(detail: Detail, wall: float) -> Detail:
    when = f"It began on about {rfc3339(wall)[:10]}, while the baseline was being learned"
    return replace(detail, summary=f"{when}. {detail.summary}")


def _unexplained(
    candidates: Sequence[Candidate],
    sensors: Sequence[tuple[str, float]],
    scope: Scope,
    doubted: Sequence[str],
) -> tuple[str, str]:
    causes = [
        (c.probability, fault_label(c.fault), _advice(c.fault, scope), _TELLTALE[c.fault])
        for c in likely(candidates)
    ]
    for name, probability in sensors:
        if probability > LIKELY:
            label = signal_named(name).label
            advice = f"the {label} reading against a reference instrument"
            telltale = "a reference instrument that disagrees with it"
            causes.append((probability, f"an error of the {label} sensor", advice, telltale))
    if not causes:
        labels = ", ".join(signal_named(name).label for name in doubted)
        return (
            "The chiller has left its baseline and no known fault explains it",
            f"these sensors ({labels}) and " * bool(doubted)
            + "any recent service or control change",
        )
    causes.sort(reverse=True)
    summary = "The chiller has left its baseline and it may be " + " or ".join(c[1] for c in causes)
    if len(causes) == 1:
        return summary, f"{causes[0][2]}; then any recent service or control change"
    return summary, "for " + "; or for ".join(f"{c[3]}, which means {c[1]}" for c in causes)


_DATA_ADVICE = {
    "reversed": "whether entering and leaving water are swapped",
    "frozen": "whether the sensor, or a converter on the way, still passes on new values",
    "reads_zero": "whether that sensor is fitted and wired; it reads exactly 0 degF",
    "no_rise": "the sensor and its register; it reads no warmer than the entering water",
    **dict.fromkeys(("too_old", "stale", "retained"), "whatever publishes it, and its max_age"),
    **dict.fromkeys(("no_such_path", "bad_time", "too_large"), "its path against the messages"),
    **dict.fromkeys(("fault_flag", "out_of_service", "overridden"), "why its device flags it"),
    **dict.fromkeys(("late", "no_route"), "the link that it is read over"),
    "bad_quality": "why its publisher marks it as bad",
    "list_moved": "its path; pick the list's member by name, as in values[id=NAME].v",
    "busy": "the load on its device or router, and the poll interval",
    "wrong_unit": "its unit against the BACnet object's; `chillwatch status` names both",
    "unknown_object": "its object, with `chillwatch discover`",
}


def bad_data(cause: str, distrusted: Mapping[str, str], blinding: bool) -> Detail:
    reasons = list(dict.fromkeys(distrusted.values()))
    circuits = {signal_named(name).circuit for name in distrusted}
    circuit = circuits.pop() if len(circuits) == 1 else None
    names = {signal_named(name).name if circuit else name: why for name, why in distrusted.items()}
    if cause == "link":
        what = f"No usable readings ({', '.join(reasons)})"
        advice = "the link, the device's address and the controller's power"
    else:
        what = "Cannot trust " + ", ".join(f"{name} ({why})" for name, why in names.items())
        advice = _DATA_ADVICE.get(reasons[0], "the sensor, its wiring and its register")
    effect = "The chiller is not being assessed" if blinding else "The rest are still watched"
    return Detail(
        kind="data",
        cause=cause,
        circuit=circuit,
        summary=f"{what}. {effect}",
        advice=advice,
        signals=tuple(names),
        blinding=blinding or "reversed" in reasons,
    )


def check(cause: str, scope: Scope, complaints: Sequence[Complaint]) -> Detail:
    names = (signal_named(name).name for each in complaints for name in each.signals)
    summary = ", and ".join(each.what for each in complaints)
    return Detail(
        kind="data",
        cause=cause,
        circuit=scope.name or None,
        summary=summary[0].upper() + summary[1:],
        advice=complaints[0].advice,
        signals=tuple(dict.fromkeys(names)),
    )


def grown(scope: Scope, part: Part, added: Sequence[str] | None) -> str:
    """For the service log. `added` has the features that are new to it, and is None at first."""
    what = "Learned a baseline" if added is None else "Extended the baseline"
    if added:
        labels = (FEATURES[INDEX[name]].label if name in INDEX else name for name in added)
        what = f"Added {', '.join(labels)} to the baseline"
    lines = replace(part, changed=None if added is not None else part.changed).describe()
    return f"{what}{f' of circuit {scope.name}' * bool(scope.name)}. {' '.join(lines[:-1])}"


def failed(why: str) -> Detail:
    return Detail(
        kind="data",
        cause="judging",
        summary=f"Not assessed, because chillwatch itself failed on its readings ({why})",
        advice="the daemon's log, and report what it shows; the readings are still being stored",
        blinding=True,
    )


def lost(what: str, why: str) -> Detail:
    if what == "state":
        summary = f"Its evidence and alarms were lost, and start afresh: {why}"
        advice = "the storage card; a fault that is still there will be raised again"
    else:
        summary = f"Not assessed, because its baseline cannot be used: {why}"
        advice = (
            "the signals that the baseline was made with, or `chillwatch baseline restore`; "
            "`chillwatch baseline relearn` starts anew, and takes the chiller as it is for healthy"
        )
    return Detail(kind="data", cause=what, summary=summary, advice=advice, blinding=what != "state")
