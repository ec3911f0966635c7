"""The table of transitions, and shelves."""

import contextlib
from typing import get_args

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chillwatch.core.alarms.actions import Acknowledge
from chillwatch.core.alarms.life_cycle import TRANSITIONS, AlarmMemory, Alarms, Phase
from chillwatch.core.alarms.messages import Detail
from chillwatch.core.errors import InputError
from tests.support.simulated import check_life_cycle

KEYS = [("change:capacity", None), ("change:subcooling", None), ("change:subcooling", "A")]
KEY = KEYS[0]


class Desk:
    """Pulls each trigger as its caller would."""

    def __init__(self):
        self.alarms, self.wall, self.events = Alarms("ch1", "", AlarmMemory()), 0.0, []
        self.ids, self.size = {}, 20.0

    def pull(self, trigger, key=KEY):
        alarms, wall = self.alarms, self.wall
        self.size *= 2 if trigger == "worsen" else 1
        match trigger:
            case "report" | "worsen":
                detail = Detail(
                    kind="uncertainty", cause=key[0], circuit=key[1], summary="", size=self.size
                )
                self.ids[key] = alarms.report(wall, detail)
            case "end":
                alarms.end(wall, key, "Over.")
            case "acknowledge" | "dismiss":
                getattr(alarms, trigger)(wall, self.ids.get(key, ""))
            case "shelve":
                alarms.shelve(wall, self.ids.get(key, ""), wall + 10)
            case "unshelve":
                alarms.unshelve(wall, key)
            case "wait":
                self.wall += 6
                list(alarms.expire_shelves(np.array([self.wall])))
            case "restart":
                saved = msgspec.msgpack.encode(alarms.save())
                self.alarms = Alarms("ch1", "", msgspec.msgpack.decode(saved, type=AlarmMemory))
        new, alarms.events = alarms.events, []
        self.events += new
        return [event.state for event in new]

    def play(self, triggers):
        return [state for trigger in triggers.split() for state in self.pull(trigger)]

    @property
    def phase(self):
        return next((alarm.phase for alarm in self.alarms.save().alarms), "absent")


LEFTOVER = "report shelve end"
HIDDEN = f"{LEFTOVER} report"
# What went before, the trigger, what is published, and the phase that follows.
CASES = [
    ("", "report", "raised", "active"),
    (LEFTOVER, "worsen", "raised", "active"),
    (LEFTOVER, "report", None, "hidden"),
    ("report", "report", "updated", "active"),
    ("report", "end", "cleared", "absent"),
    ("report", "acknowledge", "acknowledged", "active"),
    ("report", "shelve", "shelved", "shelved"),
    ("report shelve", "report", None, "shelved"),
    ("report shelve", "worsen", "updated", "active"),
    ("report shelve", "end", "cleared", "absent"),
    ("report shelve", "acknowledge", "acknowledged", "shelved"),
    ("report shelve", "shelve", "shelved", "shelved"),
    ("report shelve", "unshelve", "updated", "active"),
    (HIDDEN, "report", None, "hidden"),
    (HIDDEN, "worsen", "raised", "active"),
    (HIDDEN, "end", None, "absent"),
    (HIDDEN, "unshelve", "raised", "active"),
]


@pytest.mark.parametrize(("before", "trigger", "state", "phase"), CASES)
def test_each_transition(before, trigger, state, phase):
    desk = Desk()
    desk.play(before)
    assert desk.pull(trigger) == ([state] if state else [])
    assert desk.phase == phase
    assert len(desk.alarms.active()) == (phase in ("active", "shelved"))


def test_the_cases_cover_the_table():
    assert len(CASES) == len(TRANSITIONS)
    assert {phase for phase, _ in TRANSITIONS} == set(get_args(Phase))


TRIGGERS = "report report worsen end acknowledge dismiss shelve shelve unshelve wait restart"
SCRIPTS = st.lists(
    st.tuples(st.sampled_from(TRIGGERS.split()), st.sampled_from(KEYS)), min_size=20, max_size=80
)


@given(SCRIPTS)
def test_any_script_gives_whole_life_cycles_and_restarts_change_nothing(script):
    restarted, steady = Desk(), Desk()
    for trigger, key in script:
        for desk in (restarted,) if trigger == "restart" else (restarted, steady):
            with contextlib.suppress(InputError):
                desk.pull(trigger, key)
        assert restarted.alarms.active() == steady.alarms.active()
        assert check_life_cycle(steady.events) == {each.alarm for each in steady.alarms.active()}
    assert restarted.events == steady.events
    steady.play("wait wait")
    assert len(steady.alarms.active()) == len(steady.alarms.details())  # nothing stays hidden


@pytest.mark.parametrize("other", KEYS[:2])
def test_a_shelf_covers_only_its_own_cause_and_circuit(other):
    desk = Desk()
    for trigger in ("report", "shelve"):
        desk.pull(trigger, KEYS[2])
    assert desk.pull("report", other) == ["raised"]


def test_a_leftover_shelf_is_listed_until_it_is_ended_or_expires():
    for ending in ("unshelve", "wait wait"):
        desk = Desk()
        desk.play(f"{LEFTOVER} wait")
        assert [(s.cause, s.until) for s in desk.alarms.shelves()] == [
            (KEY[0], "1970-01-01T00:00:10Z")
        ]
        assert desk.play(ending) == [] and desk.alarms.shelves() == ()
        assert desk.pull("report") == ["raised"]


@pytest.mark.parametrize(
    ("shelved_at", "size", "told"),
    [(20, 29, False), (20, 31, True), (60, 74, False), (60, 76, True)],
)
def test_worse_means_by_a_quarter_and_by_ten_points(shelved_at, size, told):
    desk = Desk()
    desk.size = shelved_at
    desk.play("report acknowledge shelve")
    desk.size = size
    assert desk.pull("report") == ["updated"] * told
    assert desk.alarms.active()[0].acknowledged != told


def test_an_acknowledgement_records_who_and_why():
    desk = Desk()
    desk.pull("report")
    name = desk.ids[KEY]
    desk.alarms.acknowledge(0, name, action=Acknowledge(name, by="ana", note="on my way"))
    assert [(event.by, event.note) for event in desk.alarms.events] == [("ana", "on my way")]


@pytest.mark.parametrize(
    ("before", "trigger"),
    [("", "acknowledge"), (HIDDEN, "acknowledge"), (HIDDEN, "shelve"), ("report", "unshelve")],
)
def test_what_is_not_there_is_refused(before, trigger):
    desk = Desk()
    desk.play(before)
    with pytest.raises(InputError, match="ch1 has no"):
        desk.pull(trigger)
