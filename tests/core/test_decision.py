"""What a window means, as a table. It uses the default thresholds."""

import pytest
from msgspec.structs import replace

from chillwatch.core.decision import Decision, Facts, Thresholds, decide

LIMITS = Thresholds()
HEALTHY, SUSPECT, UNCERTAIN = Decision("healthy"), Decision("suspect"), Decision("uncertain")
LINGERS, UNEXPLAINED = Decision("suspect", lingers=True), Decision("uncertain", lingers=True)
FAULT, SLOWLY = Decision("fault", 1.0), Decision("fault", 1 / 12)

VAGUE = Facts(healthy=0.3, novelty=4)
ODD = Facts(healthy=0.05, novelty=7)
SLOW = ODD._replace(onset="ramp", hours=30)
WORN = VAGUE._replace(wear=0.5, size=5)
PLAIN = ODD._replace(onset="step", belief=0.6, misfit=1, size=40)
GROWING = PLAIN._replace(onset="ramp", belief=0.8, hours=30)
POWER = GROWING._replace(power=True)

CASES = {
    "healthy enough": (VAGUE, {"healthy": 0.61}, HEALTHY),
    "not quite healthy": (VAGUE, {"healthy": 0.59}, SUSPECT),
    "confident and near": (VAGUE, {"healthy": 0.99, "novelty": 7.9}, HEALTHY),
    "confident but far": (VAGUE, {"healthy": 0.99, "novelty": 8.1}, UNEXPLAINED),
    "far by more flow": (VAGUE, {"healthy": 0.99, "novelty": 20, "more_flow": True}, HEALTHY),
    "abnormal": (ODD, {"healthy": 0.09}, UNEXPLAINED),
    "not surely abnormal": (ODD, {"healthy": 0.11}, LINGERS),
    "just noticeable": (ODD, {"novelty": 3.1}, UNCERTAIN),
    "too small to notice": (ODD, {"novelty": 2.9}, SUSPECT),
    "a slow change is noticed later": (SLOW, {"novelty": 3.8}, UNCERTAIN),
    "a slow change, not yet": (SLOW, {"novelty": 3.6}, SUSPECT),
    "a plain change lingers": (VAGUE, {"novelty": 6.1}, LINGERS),
    "not quite plain": (VAGUE, {"novelty": 5.9}, SUSPECT),
    "wear lingers": (WORN, {"wear": 0.31}, LINGERS),
    "little wear": (WORN, {"wear": 0.29}, SUSPECT),
    "faint wear": (WORN, {"novelty": 2.2}, LINGERS),
    "too faint": (WORN, {"novelty": 2.0}, SUSPECT),
    "wear of no size": (WORN, {"size": 0}, SUSPECT),
    "waste lingers": (VAGUE, {"power": True, "belief": 0.6}, LINGERS),
    "doubtful waste": (VAGUE, {"power": True, "belief": 0.4}, SUSPECT),
    "slight waste": (VAGUE, {"power": True, "belief": 0.6, "novelty": 2.9}, SUSPECT),
    "a sensor lingers": (VAGUE, {"sensor": 0.71, "standstill": 4}, LINGERS),
    "a sensor may not": (VAGUE, {"sensor": 0.69, "standstill": 4}, SUSPECT),
    "a sensor that is right at standstill": (VAGUE, {"sensor": 0.9, "standstill": 2}, SUSPECT),
    "believed": (PLAIN, {"belief": 0.51}, FAULT),
    "not believed": (PLAIN, {"belief": 0.49}, UNEXPLAINED),
    "sure counts double": (PLAIN, {"belief": 0.81}, Decision("fault", 2.0)),
    "not quite sure": (PLAIN, {"belief": 0.79}, FAULT),
    "a look-alike halves": (PLAIN, {"alike": True}, Decision("fault", 0.5)),
    "sure of a look-alike": (PLAIN, {"alike": True, "belief": 0.9}, FAULT),
    "hardly a sensor": (PLAIN, {"sensor": 0.19}, FAULT),
    "could be a sensor": (PLAIN, {"sensor": 0.21}, UNEXPLAINED),
    "there from the start": (PLAIN, {"sensor": 0.3, "onset": "unknown"}, FAULT),
    "fits": (PLAIN, {"misfit": 4.9}, FAULT),
    "does not fit": (PLAIN, {"misfit": 5.1}, UNEXPLAINED),
    "large enough": (PLAIN, {"size": 12.1}, FAULT),
    "too slight": (PLAIN, {"size": 11.9}, UNEXPLAINED),
    "still there": (PLAIN, {"newest": 0.36}, FAULT),
    "over already": (PLAIN, {"newest": 0.34}, SUSPECT),
    "arrived": (PLAIN, {"newest": 1.8}, FAULT),
    "arriving": (PLAIN, {"newest": 2.0}, Decision("suspect", 1.0)),
    "arriving unexplained": (ODD, {"newest": 2.0}, LINGERS),
    "a steady loss of flow": (PLAIN, {"flow": True, "scatter": 0.44}, FAULT),
    "a wandering flow": (PLAIN, {"flow": True, "scatter": 0.46}, UNEXPLAINED),
    "other faults may wander": (PLAIN, {"scatter": 0.9}, FAULT),
    "faint in part of a window": (PLAIN, {"whole": False, "novelty": 5.9}, SUSPECT),
    "gross in part of a window": (PLAIN, {"whole": False, "novelty": 6.1}, FAULT),
    "gross but alike": (PLAIN, {"whole": False, "novelty": 9, "alike": True}, SUSPECT),
    "growing": (GROWING, {"belief": 0.72}, SLOWLY),
    "growing, cause open": (GROWING, {"belief": 0.70}, UNEXPLAINED),
    "growing, among the unhealthy": (GROWING, {"healthy": 0.4, "belief": 0.61}, SLOWLY),
    "growing, but may be healthy": (GROWING, {"healthy": 0.4, "belief": 0.59}, LINGERS),
    "grown": (GROWING, {"novelty": 6.1}, SLOWLY),
    "not grown yet": (GROWING, {"novelty": 5.9}, UNCERTAIN),
    "a small step": (PLAIN, {"novelty": 4}, FAULT),
    "power is named sooner": (POWER, {"novelty": 3.3}, SLOWLY),
    "too little power": (POWER, {"novelty": 3.1}, LINGERS),
    "flow is named sooner": (GROWING, {"flow": True, "novelty": 4.0}, SLOWLY),
    "too little flow lost": (GROWING, {"flow": True, "novelty": 3.8}, UNCERTAIN),
    "hours of a slight change": (SLOW, {"hours": 4, "novelty": 5.9}, SUSPECT),
    "hours of a plain change": (SLOW, {"hours": 4, "novelty": 6.1}, UNEXPLAINED),
    "a day of power": (POWER, {"hours": 21}, SLOWLY),
    "hours of power": (POWER, {"hours": 19}, SUSPECT),
    "power from the start": (POWER, {"hours": 4, "onset": "unknown", "belief": 0.6}, FAULT),
}
# These are counted by the episodes.
DELAYS = {"uncertainty_delay", "suspect_delay", "clear_delay"}


def decided(name, limits):
    facts, changes, _ = CASES[name]
    return decide(facts._replace(**changes), limits)


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    assert decided(name, LIMITS) == CASES[name][2]


@pytest.mark.parametrize("threshold", sorted(set(Thresholds.__struct_fields__) - DELAYS))
def test_moving_a_threshold_either_way_changes_a_case(threshold):
    for factor in (0.9, 1.1):
        moved = replace(LIMITS, **{threshold: getattr(LIMITS, threshold) * factor})
        assert any(decided(name, moved) != decided(name, LIMITS) for name in CASES)
