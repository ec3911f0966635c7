from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from chillwatch.core.alarms.data_watch import DataWatch

SIGNALS = ("power", "subcooling")


@given(st.lists(st.booleans(), max_size=60))
def test_a_signal_is_distrusted_only_after_three_bad_polls_in_a_row(polls):
    watch = DataWatch()
    for index, bad in enumerate(polls):
        changed = watch.observe({"power": "timeout"} if bad else {}, SIGNALS, stopped=())
        three_bad = index >= 2 and all(polls[index - 2 : index + 1])
        assert three_bad <= bool(watch.causes)
        assert (changed and bool(watch.causes)) <= three_bad


def test_a_flaky_bus_settles_into_one_alarm():
    watch, states = DataWatch(), []
    for poll in range(2000):
        watch.observe({"power": "timeout"} if poll % 20 < 4 else {}, SIGNALS, stopped=())
        states.append(bool(watch.causes))
    assert sum(after and not before for before, after in pairwise(states)) <= 4


def test_a_source_that_has_not_spoken_yet_is_no_failure():
    watch = DataWatch()
    assert not any(watch.observe({"power": "pending"}, SIGNALS, stopped=()) for _ in range(10))


def test_after_a_long_calm_a_failure_is_no_relapse():
    watch = DataWatch()

    def polls_to_clear():
        for _ in range(3):
            watch.observe({"power": "timeout"}, SIGNALS, stopped=())
        return next(poll for poll in range(1, 999) if watch.observe({}, SIGNALS, stopped=()))

    assert [polls_to_clear() for _ in range(3)] == [3, 6, 12]
    for _ in range(200):
        watch.observe({}, SIGNALS, stopped=())
    assert polls_to_clear() == 3
