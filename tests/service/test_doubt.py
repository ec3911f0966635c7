import math
from contextlib import closing

import pytest
from msgspec.structs import replace

from chillwatch.core.records import Assessment, Entry, rfc3339
from chillwatch.service.doubt import doubtful, without
from chillwatch.store.records import Limits, PastAssessment
from chillwatch.store.writer import Store
from tests.support.stored import alarm

STATUSES = {"h": "healthy", "o": "out_of_range", "l": "learning"}
WELL = "h" * 8


# One letter a second. [ and ] raise and clear an alarm, ! marks it false, n notes a service.
@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ("hoo" + WELL, []),
        ("hoo", [(1, math.inf)]),
        ("hoohhh", [(1, math.inf)]),
        ("hoo[.]" + WELL, [(1, 6), (3, 5)]),
        ("hoo[.!" + WELL, []),
        ("hoon" + WELL, [(1, 4)]),
        ("hool", [(1, 3)]),
        ("ho" + WELL + "[", [(10, math.inf)]),
    ],
)
def test_hours_out_of_range_are_in_doubt_unless_health_simply_returns(tmp_path, story, expected):
    nothing = dict.fromkeys(("uncertainty", "severity", "learning"))
    with closing(Store(tmp_path, Limits(), 10)) as store:
        for second, letter in enumerate(story):
            time = rfc3339(second)
            if status := STATUSES.get(letter):
                told = Assessment(**nothing, time=time, status=status, candidates=(), alarms=())
                store.add_assessment(
                    store.add_sample("ch1", time, {}, {}), PastAssessment(told, ())
                )
            elif letter == "n":
                store.add_entry(Entry(chiller="ch1", time=time, kind="note", text="recharged"))
            elif letter in "[]!":
                state, mark = "raised" if letter == "[" else "cleared", letter == "!"
                event = replace(alarm(second), kind="fault", state=state)
                store.add_alarm(replace(event, mark="false" if mark else None))
    assert doubtful(tmp_path, "ch1") == expected


def test_a_period_is_cut_around_gaps_that_overlap():
    assert without((0, 10), [(1, 6), (3, 5), (8, math.inf)]) == [(0, 1), (6, 8)]
