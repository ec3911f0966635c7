"""What a window means: one pure function, and the thresholds that a bundle gives it."""

from typing import Annotated, Literal, NamedTuple

import msgspec

from chillwatch.core.window import Onset

Verdict = Literal["healthy", "suspect", "fault", "uncertain"]

_Probability = Annotated[float, msgspec.Meta(gt=0, lt=1)]
_Positive = Annotated[float, msgspec.Meta(gt=0)]


class Thresholds(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Delays are in hours of steady running, and distances in healthy standard deviations."""

    healthy: _Probability = 0.6
    abnormal: _Probability = 0.9  # the probability of not being healthy
    fault: _Probability = 0.5  # a fault's probability, less its standard deviation
    growing_fault: _Probability = 0.75  # a slow change will tell more later, so its name can wait
    sure: _Probability = 0.8
    sensor: _Probability = 0.2  # of any sensor's error, above which a new change gets no name
    wear: _Probability = 0.3  # of fouling or a leak, for a faint change to linger
    lingering_sensor: _Probability = 0.7
    misfit: _Positive = 5.0
    size: _Positive = 12.0  # half of the slightest fault that the laboratory tested
    faint: _Positive = 2.1  # a smaller distance from healthy raises nothing, however long it lasts
    noticeable: _Positive = 3.0
    growing_noticeable: _Positive = 3.7
    power_novelty: _Positive = 3.2  # before it is named; excess power has no look-alike to wait for
    flow_novelty: _Positive = 3.9
    plain: _Positive = 6.0  # before a slow change is named, or any in a window that is not whole
    novelty: _Positive = 8.0  # a larger distance is abnormal whatever the network says
    passing: _Positive = 0.35  # the newest third of the window, as a share of the whole
    arriving: _Positive = 1.9
    wandering: _Positive = 0.45  # the interquartile range of a flow's loss, as a share of it
    alike_support: _Positive = 0.5
    sure_support: _Positive = 2.0
    lasting_hours: _Positive = 20.0
    fault_delay: _Positive = 1.0
    growing_delay: _Positive = 12.0
    uncertainty_delay: _Positive = 3.0
    suspect_delay: _Positive = 6.0
    clear_delay: _Positive = 4.0


class Facts(NamedTuple):
    """About a window. From `belief` on they are about the likeliest fault."""

    healthy: float  # the probability
    novelty: float  # the distance from healthy
    more_flow: bool = False  # the likeliest class is a rise in water flow, which harms nothing
    onset: Onset = "unknown"
    hours: float = 4.0
    whole: bool = True  # the window is full
    newest: float = 1.0  # its newest third, as a share of the whole
    scatter: float = 0.0  # its rows' interquartile range, likewise
    standstill: float = 0.0  # the distance from healthy while stopped
    wear: float = 0.0  # the probability of any refrigerant fault, if fouling or a leak leads
    sensor: float = 0.0  # of any sensor's error
    belief: float = 0.0  # the probability, less its standard deviation
    misfit: float = 0.0
    size: float = 0.0
    alike: bool = False  # these sensors give it a look-alike
    power: bool = False  # it is excess power
    flow: bool = False  # it is a loss of water flow


class Decision(NamedTuple):
    verdict: Verdict
    support: float = 0.0  # what each second is worth towards naming the likeliest fault
    lingers: bool = False  # too faint for an alarm, unless it lasts


def decide(facts: Facts, limits: Thresholds) -> Decision:
    if is_healthy(facts, limits):
        return Decision("healthy")
    if facts.newest < limits.passing or _may_pass(facts, limits):
        return Decision("suspect")
    settled = facts.newest <= limits.arriving  # half-arrived, a change has a misleading shape
    if _is_explained(facts, limits):
        support = _support(facts, limits)
        return Decision("fault" if support and settled else "suspect", support)
    least = limits.growing_noticeable if facts.onset == "ramp" else limits.noticeable
    unlikely = 1 - facts.healthy >= limits.abnormal and facts.novelty > least
    abnormal = unlikely or facts.novelty > limits.novelty
    return Decision(
        "uncertain" if settled and abnormal else "suspect", 0.0, _lingers(facts, limits)
    )


def is_healthy(facts: Facts, limits: Thresholds) -> bool:
    # Dropout can be confident far from the training data, where the distance is not.
    return facts.healthy >= limits.healthy and (facts.novelty <= limits.novelty or facts.more_flow)


def _may_pass(facts: Facts, limits: Thresholds) -> bool:
    """A few hours of a slight change, or of high power, can be any odd way of running."""
    slight = facts.onset == "ramp" and facts.novelty < limits.plain
    return facts.hours < limits.lasting_hours and (
        slight or (facts.power and facts.onset != "unknown")
    )


def _lingers(facts: Facts, limits: Thresholds) -> bool:
    """Wear and waste are worth an early word, as is a plain change or one at standstill."""
    worn = facts.wear >= limits.wear and facts.size > 0 and facts.novelty > limits.faint
    wasteful = facts.power and facts.belief >= limits.fault and facts.novelty > limits.noticeable
    return (
        worn
        or wasteful
        or facts.novelty > limits.plain
        or (
            facts.sensor >= limits.lingering_sensor
            and min(facts.standstill, facts.novelty) > limits.noticeable
        )
    )


def _is_explained(facts: Facts, limits: Thresholds) -> bool:
    growing = facts.onset == "ramp"
    # Once a slow change is beyond doubt, what is left to ask is which cause it has.
    believed = facts.belief / max(1 - facts.healthy, limits.sure) if growing else facts.belief
    least = (
        limits.power_novelty if facts.power else limits.flow_novelty if facts.flow else limits.plain
    )
    return (
        believed >= (limits.growing_fault if growing else limits.fault)
        and (facts.sensor <= limits.sensor or facts.onset == "unknown")
        and facts.size >= limits.size
        and (facts.novelty >= least or not growing)
        and facts.misfit <= limits.misfit
        # A blocked strainer holds the flow down steadily. A variable-speed pump moves it about.
        and not (facts.flow and facts.scatter > limits.wandering)
    )


def _support(facts: Facts, limits: Thresholds) -> float:
    """A faint symptom, or one that two faults share, must show over a whole window's loads."""
    if facts.onset == "ramp":
        return limits.fault_delay / limits.growing_delay
    if not facts.whole:
        return float(facts.novelty > limits.plain and not facts.alike)
    support = limits.alike_support if facts.alike else 1.0
    return support * (limits.sure_support if facts.belief >= limits.sure else 1.0)
