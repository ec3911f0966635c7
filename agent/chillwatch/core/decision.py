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
    sure: _Probability = 0.8
    wear: _Probability = 0.4  # of the faults that are not of flow, for doubt to count as lingering
    sensor: _Probability = 0.2  # of any sensor's error, above which a new change gets no name
    growing_fault: _Probability = 0.75  # a slow change will tell more later, so its name can wait
    misfit: _Positive = 5.0
    size: _Positive = 12.0  # half of the slightest fault that the laboratory tested
    growing_novelty: _Positive = 6.0
    power_novelty: _Positive = 3.8  # excess power has no look-alike to wait for
    lingering_sensor: _Probability = 0.7
    noticeable: _Positive = 3.0  # a smaller distance from healthy raises nothing by itself
    novelty: _Positive = 8.0  # a larger one is abnormal whatever the network says
    passing: _Positive = 0.35  # the newest third of the window, as a share of the whole
    arriving: _Positive = 1.9
    wandering: _Positive = 0.45  # the interquartile range of a flow's loss, as a share of it
    alike_support: _Positive = 0.5
    sure_support: _Positive = 2.0
    power_hours: _Positive = 20.0
    fault_delay: _Positive = 1.0
    growing_delay: _Positive = 12.0
    uncertainty_delay: _Positive = 3.0
    suspect_delay: _Positive = 12.0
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
    wear: float = 0.0  # the probability of the faults that are not of flow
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
    if facts.newest < limits.passing:
        return Decision("suspect")  # it is over already
    if facts.power and facts.hours < limits.power_hours and facts.onset != "unknown":
        return Decision("suspect")  # a few hours of that can be any odd way of running
    settled = facts.newest <= limits.arriving  # half-arrived, a change has a misleading shape
    if _is_explained(facts, limits):
        support = _support(facts, limits)
        return Decision("fault" if support and settled else "suspect", support)
    unlikely = 1 - facts.healthy >= limits.abnormal and facts.novelty > limits.noticeable
    lingers = facts.wear >= limits.wear or facts.sensor >= limits.lingering_sensor
    abnormal = unlikely or facts.novelty > limits.novelty
    return Decision("uncertain" if settled and abnormal else "suspect", 0.0, lingers)


def is_healthy(facts: Facts, limits: Thresholds) -> bool:
    # Dropout can be confident far from the training data, where the distance is not.
    return facts.healthy >= limits.healthy and (facts.novelty <= limits.novelty or facts.more_flow)


def _is_explained(facts: Facts, limits: Thresholds) -> bool:
    growing = facts.onset == "ramp"
    # Once a slow change is beyond doubt, what is left to ask is which cause it has.
    believed = facts.belief / max(1 - facts.healthy, limits.sure) if growing else facts.belief
    least = limits.power_novelty if facts.power else limits.growing_novelty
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
        return float(facts.novelty > limits.novelty and not facts.alike)
    support = limits.alike_support if facts.alike else 1.0
    return support * (limits.sure_support if facts.belief >= limits.sure else 1.0)
