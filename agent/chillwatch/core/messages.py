"""Alarms in a technician's words: what was seen, what was expected, what to check first."""

from collections.abc import Mapping, Sequence

from chillwatch.core.alarms import Detail
from chillwatch.core.evidence import Finding, likely
from chillwatch.core.features import FEATURES, INDEX
from chillwatch.core.records import Fault, Symptom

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
    "evaporator_fouling": "the evaporator tubes, and for oil in the refrigerant",
    "liquid_line_restriction": "the temperature drop across the filter-drier",
    "excess_power": "the power meter, then the drive and the compressor",
}
_MOST_SYMPTOMS = 5


def fault_label(fault: str) -> str:
    return "non-condensables" if fault == "non_condensables" else fault.replace("_", " ")


def moved(symptoms: Sequence[Symptom]) -> list[Symptom]:
    """The symptoms worth telling, largest first."""

    def score(symptom: Symptom) -> float:
        return abs(symptom.measured - symptom.expected) / symptom.spread

    ranked = sorted(symptoms, key=score, reverse=True)[:_MOST_SYMPTOMS]
    return ranked[:1] + [symptom for symptom in ranked[1:] if score(symptom) >= 1.3]


def _compare(symptom: Symptom) -> str:
    digits = 0 if symptom.expected >= 100 else 2 if symptom.spread < 0.2 else 1
    unit = f" {symptom.unit}".rstrip()
    return (
        f"{symptom.label} {symptom.measured:.{digits}f}{unit} "
        f"against {symptom.expected:.{digits}f}{unit} expected"
    )


def diagnosis(
    finding: Finding,
    fault: Fault | None,
    symptoms: Sequence[Symptom],
    excess_kw: float | None,
    mapped: Sequence[str],
) -> Detail:
    """The detail of a fault alarm or, without a fault, of an uncertainty alarm."""
    told = moved(symptoms)
    suspects = (name for s in told for name in FEATURES[INDEX[s.name]].signals if name in mapped)
    signals = tuple(dict.fromkeys(suspects))
    seen = "; ".join(map(_compare, told))
    power = f" About {excess_kw:.1f} kW of excess power." if excess_kw else ""
    if fault and finding.severity:
        severity = finding.severity
        message = (
            f"{fault_label(fault).capitalize()}, severity {severity.mean} of 100 "
            f"({severity.low} to {severity.high}): {seen}.{power} "
            f"Check first: {CHECK_FIRST[fault]}."
        )
    else:
        check = f"these sensors ({', '.join(signals)}) and any recent service or control change"
        cause = "no known fault explains it"
        if causes := likely(finding.candidates):
            cause = "it may be " + " or ".join(fault_label(each.fault) for each in causes)
            check = f"{CHECK_FIRST[causes[0].fault]}; then {check}"
        message = (
            f"The chiller has left its baseline and {cause}: {seen}.{power} Check first: {check}."
        )
    return Detail(
        message,
        signals,
        finding.candidates,
        finding.uncertainty,
        finding.severity,
        tuple(told),
        excess_kw,
    )


def bad_data(distrusted: Mapping[str, str], mapped: Sequence[str], blinding: bool) -> Detail:
    reasons = list(dict.fromkeys(distrusted.values()))
    if len(distrusted) == len(mapped):
        what = f"No usable readings ({', '.join(reasons)})"
        check = "the link, the unit number and the controller's power"
    else:
        what = "Cannot trust " + ", ".join(f"{name} ({why})" for name, why in distrusted.items())
        check = "the sensor, its wiring and its register"
        if "reversed" in reasons:
            check = "whether entering and leaving water are swapped"
    effect = "The chiller is not being assessed" if blinding else "The rest are still watched"
    return Detail(f"{what}. {effect}. Check first: {check}.", tuple(distrusted))
