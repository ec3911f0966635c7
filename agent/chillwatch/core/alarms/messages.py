"""What an alarm says: as data, and last of all as a sentence in a technician's words."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from chillwatch.core.finding import LIKELY, Finding, likely
from chillwatch.core.intake.features import FEATURES, INDEX
from chillwatch.core.machine.scope import Scope
from chillwatch.core.machine.signals import signal_named
from chillwatch.core.records import AlarmKind, Candidate, Fault, Saving, Severity, Symptom, Waste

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
    excess_kw: float | None = None
    blinding: bool = False  # it says why the chiller is not being assessed
    size: float = 0.0  # only compared with itself, to tell when the problem has got worse

    @property
    def headlines(self) -> frozenset[str]:
        return frozenset([*self.signals[:1], *(each.fault for each in likely(self.candidates))])


def fault_label(fault: str) -> str:
    return "non-condensables" if fault == "non_condensables" else fault.replace("_", " ")


def sentence(detail: Detail, waste: Waste | None) -> str:
    text = f"Circuit {detail.circuit}: {detail.summary}" if detail.circuit else detail.summary
    if detail.symptoms:
        text += ": " + "; ".join(map(_compare, detail.symptoms))
    text = text.removesuffix(".") + "."
    if detail.excess_kw:
        text += f" About {detail.excess_kw:.1f} kW of excess power."
    if waste and waste.cost is not None and waste.cost_a_year is not None:
        so_far, more = (
            f"{_rough(cost)} {waste.currency}" for cost in (waste.cost, waste.cost_a_year)
        )
        text += f" It has cost about {so_far} so far, and a year more would cost {more}."
    elif waste:
        so_far, more = _rough(waste.kwh), _rough(waste.kwh_a_year)
        text += f" It has wasted about {so_far} kWh so far, and a year more would waste {more}."
    return f"{text} Check first: {detail.advice}." if detail.advice else text


def ending(why: str, saving: Saving | None) -> str:
    if saving is None:
        return why
    if saving.percent is None or saving.low is None or saving.high is None:
        return f"{why} There is too little running to state a saving yet."
    if saving.low <= 0:
        return why  # the event's data has the figure, which is too unsure for words
    text = f"{why} Saving at like conditions: {saving.percent:.1f}% of its power"
    text += f" (90% interval {saving.low:.1f} to {saving.high:.1f}%)"
    if saving.cost_a_year is not None:
        text += f", about {_rough(saving.cost_a_year)} {saving.currency} a year"
    elif saving.kwh_a_year is not None:
        text += f", about {_rough(saving.kwh_a_year)} kWh a year"
    return f"{text}."


def _rough(amount: float) -> str:
    return f"{float(f'{amount:.2g}'):,.0f}"


def moved(symptoms: Sequence[Symptom]) -> list[Symptom]:
    """The symptoms worth telling, largest first."""

    def score(symptom: Symptom) -> float:
        halved = 1 + FEATURES[INDEX[symptom.name]].derived  # what was measured leads
        return abs(symptom.measured - symptom.expected) / symptom.spread / halved

    ranked = sorted(symptoms, key=score, reverse=True)[:_MOST_SYMPTOMS]
    return ranked[:1] + [symptom for symptom in ranked[1:] if score(symptom) >= _WORTH_TELLING]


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
    finding: Finding, fault: Fault | None, scope: Scope, excess_kw: float | None
) -> Detail:
    """The detail of a fault alarm or, without a fault, of an uncertainty alarm."""
    told = moved(finding.view.symptoms(scope.circuit, new_only=True))
    suspects = [] if fault else [name for name, _ in finding.sensors[:2]]
    suspects += [scope.signals_of(FEATURES[INDEX[symptom.name]])[0] for symptom in told]
    signals = tuple(dict.fromkeys(signal_named(name).name for name in suspects))
    circuit = None if fault and scope.has_water and fault.endswith("_flow") else scope.circuit
    if fault and (severity := finding.severity):
        label = fault_label(fault).capitalize()
        summary = f"{label}, severity {severity.mean} of 100 ({severity.low} to {severity.high})"
        advice, size = _advice(fault, scope), float(severity.mean)
    else:
        summary, advice = _unexplained(finding, scope, signals)
        size = 100 * abs(float(finding.view.focus[INDEX[told[0].name]]))
    return Detail(
        kind="fault" if fault else "uncertainty",
        cause=fault or f"change:{told[0].name}",
        circuit=circuit,
        summary=summary,
        advice=advice,
        signals=signals,
        fault=fault,
        candidates=finding.candidates,
        uncertainty=finding.uncertainty,
        severity=finding.severity if fault else None,
        symptoms=tuple(told),
        excess_kw=excess_kw,
        size=size,
    )


def _unexplained(finding: Finding, scope: Scope, signals: Sequence[str]) -> tuple[str, str]:
    causes = [
        (
            each.probability,
            fault_label(each.fault),
            _advice(each.fault, scope),
            _TELLTALE[each.fault],
        )
        for each in likely(finding.candidates)
    ]
    for name, probability in finding.sensors:
        if probability > LIKELY:
            label = signal_named(name).label
            advice = f"the {label} reading against a reference instrument"
            telltale = "a reference instrument that disagrees with it"
            causes.append((probability, f"an error of the {label} sensor", advice, telltale))
    if not causes:
        labels = ", ".join(signal_named(name).label for name in signals)
        return (
            "The chiller has left its baseline and no known fault explains it",
            f"these sensors ({labels}) and any recent service or control change",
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
