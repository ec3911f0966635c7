"""Scripted findings in, alarms out: the delays, apart from any network."""

import msgspec
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from chillwatch.core import window
from chillwatch.core.alarms.life_cycle import AlarmMemory, Alarms
from chillwatch.core.alarms.messages import Detail
from chillwatch.core.decision import Thresholds
from chillwatch.core.episodes import EpisodeMemory, Episodes
from chillwatch.core.finding import Finding
from chillwatch.core.intake.features import CLUES, NAMES
from chillwatch.core.predictor import Predictor
from chillwatch.core.records import Candidate, Severity
from chillwatch.core.staging import Staging
from chillwatch.core.view import View, as_vector, distance
from tests.support import simulated as sim
from tests.support.simulated import HOUR, check_life_cycle

LIMITS = Thresholds()
SPELL = 900.0
LEAK, OIL = "refrigerant_leak", "excess_oil"
SIGMA = np.ones(len(CLUES))
WINDOW = window.summarise(np.zeros((16, len(window.COLUMNS))), np.empty(0), long=False)


class Script:
    def __init__(self):
        self.wall, self.events = 0.0, []
        predictor = Predictor(sim.baseline().parts[""], np.ones(len(NAMES), bool))
        self.staging = Staging(predictor, sim.model().signatures, {})
        self.start(AlarmMemory(), EpisodeMemory())

    def start(self, alarms, episodes):
        self.alarms = Alarms("ch1", "", alarms)
        self.episodes = Episodes(self.alarms, LIMITS, episodes)
        self.episodes.staging = self.staging

    def restart(self):
        saved = msgspec.msgpack.encode((self.alarms.save(), self.episodes.memory))
        self.start(*msgspec.msgpack.decode(saved, type=tuple[AlarmMemory, EpisodeMemory]))

    def detail(self, finding, fault):
        grade = finding.severity if fault else None
        return Detail(
            kind="fault" if fault else "uncertainty",
            cause=fault or "change:subcooling",
            summary="",
            fault=fault,
            candidates=finding.candidates,
            severity=grade,
            size=grade.mean if grade else finding.view.novelty,
        )

    def waste(self, *_):
        return None

    saving = waste

    def hold(self, hours, what, severity=50, novelty=None, onset="step"):
        verdict = "fault" if what in (LEAK, OIL) else what
        named = verdict == "fault"
        moved = novelty or (1 if verdict == "healthy" else 10)
        centre = as_vector({"oil_sump_temp" if what == OIL else "subcooling": moved})
        for _ in range(round(hours * HOUR / SPELL)):
            self.wall += SPELL
            self.alarms.expire_shelves(self.wall)
            focus = centre - self.episodes.background(centre, SIGMA)
            view = View(WINDOW, centre, focus, SIGMA, SIGMA, distance(focus, SIGMA), onset)
            finding = Finding(
                *(SPELL, verdict, view, (), 0.1),
                candidates=(Candidate(what if named else "condenser_fouling", 0.9, 0.0),),
                severity=Severity(severity, 0, 100, "") if named else None,
                support=float(named),
                lingers=verdict == "suspect",
            )
            self.episodes.follow(self.wall, finding, self)
        return self.drain()

    def drain(self):
        new, self.alarms.events = self.alarms.events, []
        self.events += new
        return [(event.kind, event.state) for event in new]

    def play(self, steps, restarting):
        for what, spells, severity in steps:
            if what in ("acknowledge", "shelve"):
                for alarm in self.alarms.active():
                    extra = [self.wall + spells * SPELL] if what == "shelve" else []
                    getattr(self.alarms, what)(self.wall, alarm.alarm, *extra)
                self.drain()
            else:
                self.hold(spells / 4, what, severity)
            if restarting:
                self.restart()
        return self.events


ACTIONS = ["healthy", "suspect", "uncertain", LEAK, OIL, "acknowledge", "shelve"]
STEP = st.tuples(st.sampled_from(ACTIONS), st.integers(1, 24), st.integers(0, 100))


@given(st.lists(STEP, min_size=5, max_size=25))
def test_any_findings_give_whole_life_cycles_and_restarts_change_no_event(steps):
    events = Script().play(steps, restarting=False)
    check_life_cycle(events)
    assert Script().play(steps, restarting=True) == events


def test_raise_and_clear_have_their_own_delays():
    script = Script()
    assert script.hold(LIMITS.fault_delay - 0.25, LEAK) == []
    assert script.hold(0.25, LEAK) == [("fault", "raised")]
    assert script.hold(LIMITS.clear_delay - 0.25, "healthy") == []
    assert script.hold(12, "suspect") == []
    assert script.hold(0.25, "healthy") == [("fault", "cleared")]


def test_a_named_fault_takes_over_from_uncertainty_in_the_same_episode():
    script = Script()
    assert script.hold(LIMITS.uncertainty_delay - 0.25, "uncertain") == []
    assert script.hold(0.25, "uncertain") == [("uncertainty", "raised")]
    assert script.hold(2, LEAK) == [("uncertainty", "cleared"), ("fault", "raised")]
    assert {event.episode for event in script.events} == {script.events[0].alarm}


def test_lasting_suspicion_is_worth_an_alarm():
    script = Script()
    assert script.hold(LIMITS.suspect_delay - 1, "suspect") == []
    assert script.hold(1, "suspect") == [("uncertainty", "raised")]


def test_severity_that_swings_with_load_is_not_news():
    script = Script()
    script.hold(2, LEAK, 50)
    assert [script.hold(3, LEAK, severity) for severity in (58, 35, 57)] == [[], [], []]
    assert script.hold(3, LEAK, 62) == [("fault", "updated")]
    assert script.hold(23, LEAK, 40) == []
    assert script.hold(1, LEAK, 40) == [("fault", "updated")]


def test_a_borderline_fault_that_fades_each_night_stays_raised():
    script = Script()
    script.hold(2, LEAK, novelty=5)
    for _ in range(5):
        assert script.hold(20, "healthy", novelty=3) + script.hold(4, LEAK, novelty=5) == []
    assert script.hold(24, "healthy") == [("fault", "cleared")]


def test_a_shelf_hides_a_recurring_alarm_until_it_expires():
    script = Script()
    script.hold(2, LEAK)
    script.alarms.shelve(script.wall, script.events[0].alarm, script.wall + 24 * HOUR)
    assert script.hold(6, "healthy") == [("fault", "shelved"), ("fault", "cleared")]
    assert script.hold(17, LEAK) == []
    assert script.hold(2, LEAK) == [("fault", "raised")]
