"""Order, staleness and bad payloads, without a broker."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chillwatch.core.records import rfc3339
from chillwatch.views import board as board_module
from chillwatch.views.board import Board
from chillwatch.views.board_screen import fitted, joined, sections
from tests.support.fleet import NOW, alarm, assessment, status


@pytest.fixture
def board():
    made = Board(clock=lambda: made.now)
    made.now = NOW
    return made


def tell(board, name, payload, retained=False):
    kind = "assessment" if "/" in name else "status"
    board.take(f"chillwatch/{name}/{kind}", json.dumps(payload).encode(), retained)


def text(board, trouble=None):
    return "\n".join(line.text for line in joined(sections(board, "broker", trouble)))


def test_the_worst_chiller_comes_first(board):
    worst_first = {
        "g/z": assessment("fault", alarm("fault"), severity=80),
        "g/y": assessment("fault", alarm("fault"), severity=30),
        "g/x": assessment("off", alarm("uncertainty")),
        "down/w": assessment("healthy"),
        "g/v": assessment("healthy", time=NOW - 600),
        "g/u": assessment("healthy", alarm("data")),
        "g/t": assessment("suspect"),
        "g/s": assessment("learning"),
        "g/r": assessment("healthy"),
    }
    for name in sorted(worst_first):
        tell(board, name, worst_first[name], retained=True)
    tell(board, "g", status())
    tell(board, "down", {"schema": 1, "online": False, "version": "1"}, retained=True)
    assert [f"{row.gateway}/{row.chiller}" for row in board.chillers()] == list(worst_first)
    assert [(row.gateway, row.link) for row in board.gateways()] == [
        ("down", "offline"),
        ("g", "online"),
    ]
    assert re.search(r"down/w +Gateway offline .* last state: healthy", text(board))
    assert re.search(r"g/v +No news +10 minutes .* last state: healthy", text(board))
    assert "1 healthy" in text(board)
    assert re.search(r"g/r +No news", text(board, "lost"))


def test_of_two_faults_the_costlier_comes_first(board):
    waste = {"kwh_a_year": 9000, "cost_a_year": 1800, "currency": "€"}
    tell(board, "g/a", assessment("fault", alarm("fault"), severity=80))
    tell(board, "g/b", assessment("fault", alarm("fault") | {"waste": waste}, severity=20))
    assert re.search(r"g/b .* 1,800 € .*\ng/a ", text(board))


def test_whatever_keeps_an_alarm_from_being_raised_is_shown(board):
    later = rfc3339(NOW + 9000)
    hidden = {
        "name": "Kälte Nord",
        "shelves": [{"cause": "sensor:power", "circuit": "B", "until": later}],
        "maintenance_until": later,
        "unlearned": ["oil_sump_temp"],
        "candidates": [{"fault": "excess_oil", "probability": 0.002}],
    }
    tell(board, "g/a", assessment("maintenance") | hidden)
    tell(board, "g/b", assessment("off", alarm("data") | {"cause": "unwatched"}))
    blind, serviced = text(board).splitlines()[4:6]
    assert re.match("g/b +Not checked", blind)
    assert re.search(
        "Kälte Nord .* in maintenance until .* power reading in circuit B: shelved, so not raised "
        ".* not watched: oil sump temperature$",
        serviced,
    )
    assert "excess oil" not in serviced


def test_reasons_are_words_with_their_time_and_who_acted(board):
    since = {"since": rfc3339(NOW - 30 * 86_400)}
    fault = alarm("fault") | since | {"acknowledged": True, "by": "Ann"}
    others = [alarm("data") | {"cause": cause} for cause in ("link", "unwatched:leaving")]
    others.append(alarm("uncertainty") | {"cause": "change:condenser_delta"})
    candidates = {"candidates": [{"fault": "excess_oil", "probability": 0.999}]}
    tell(board, "g/a", assessment("fault", fault, *others) | candidates)
    assert board.chillers()[0].alarms == (
        "Excess oil since 16 Dec 2026, 08:00: almost certain (acknowledged by Ann)",
        "A change of condenser water delta-T",
        "Not checked: its leaving chilled water is outside the baseline's range",
        "Not answering",
    )


def test_the_costliest_comes_first_with_or_without_a_name_for_it(board):
    def wasting(kwh):
        return {"energy": {"wasteful": True, "waste": {"kwh_a_year": kwh}}}

    tell(board, "g/named", assessment("fault", alarm("fault"), severity=90) | wasting(5500))
    tell(board, "g/unnamed", assessment("uncertain", alarm("uncertainty")) | wasting(209_000))
    tell(board, "g/unalarmed", assessment("healthy") | wasting(9000))
    assert [row.chiller for row in board.chillers()] == ["unnamed", "unalarmed", "named"]
    assert re.search("g/unalarmed +Excess power", text(board))
    assert "healthy" not in text(board, "lost")


@pytest.mark.parametrize(("interval", "link"), [(10, "stale"), (300, "online")])
def test_each_gateway_is_judged_by_its_own_poll_interval(board, interval, link):
    tell(board, "g", status() | {"poll_interval": interval})
    tell(board, "g/a", assessment("healthy", time=NOW - 290), retained=True)
    assert board.chillers()[0].link == link


def test_a_stopped_learner_is_learning_and_says_when_verdicts_begin(board):
    tell(board, "g/a", assessment("off") | {"learning": 0.5})
    (row,) = board.chillers()
    assert (
        row.group == "learning" and "must run to learn. Verdicts begin in about 7 days" in row.note
    )


def test_topics_may_have_a_prefix():
    board = Board("site/chill")
    board.take("site/chill/g/a/assessment", json.dumps(assessment("off")).encode())
    assert (board.topics[0], board.chillers()[0].chiller) == ("site/chill/+/status", "a")


def test_a_fault_keeps_its_severity_while_the_chiller_is_off(board):
    tell(board, "g/a", assessment("fault", alarm("fault"), severity=40))
    tell(board, "g/a", assessment("off", alarm("fault"), time=NOW + 60))
    assert (board.chillers()[0].worst, board.chillers()[0].severity[0]) == ("fault", 40)
    tell(board, "g/a", assessment("healthy", time=NOW + 120))
    assert board.chillers()[0].severity is None


def test_live_news_is_fresh_despite_a_wrong_clock_but_a_repeat_is_not(board):
    tell(board, "g/a", assessment("healthy", time=NOW + 9000), retained=True)
    assert board.chillers()[0].link == "stale"
    tell(board, "g/a", assessment("healthy", time=0))
    assert board.chillers()[0].link == "online"
    board.now += 200
    tell(board, "g/a", assessment("healthy", time=0))
    assert board.chillers()[0].link == "stale"
    board.take("chillwatch/g/a/assessment", b"")
    assert not board.chillers()


@pytest.mark.parametrize(
    "payload",
    [
        b"\xff\x1b[2J",
        b"[]",
        b'{"x":' + b"[" * 30_000,
        b'{"schema": 1, "time": "2027-01-01T00:00:00Z", "status": "\xff"}',
        json.dumps(assessment("healthy") | {"schema": 2}).encode(),
        json.dumps(assessment("healthy") | {"time": "yesterday"}).encode(),
        json.dumps(assessment("healthy") | {"learning": float("nan")}).encode(),
        json.dumps(assessment("healthy") | {"padding": "x" * 40_000}).encode(),
    ],
    ids=range(8),
)
def test_a_malformed_payload_does_not_leave_a_chiller_healthy(board, payload):
    tell(board, "g/a", assessment("healthy"))
    board.take("chillwatch/g/a/assessment", payload)
    assert (board.chillers()[0].worst, board.ignored) == ("unreadable", 1)
    assert "healthy" not in text(board)


_WORDS = st.text() | st.sampled_from(["\x1b]0;x\x07", "\x9b2J", "\u202e", "a\nb\r", "{0}%s"])
_TIMES = st.sampled_from([rfc3339(NOW), "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"])
_ANY = st.none() | st.integers() | st.floats() | _WORDS | st.lists(_WORDS, max_size=2)


@given(_WORDS, _TIMES, st.booleans(), st.data())
def test_whatever_is_published_stays_plain_text(word, time, retained, data):
    board = Board()
    candidates = [{"fault": word, "probability": 0.5}]
    payloads = {
        "status": status() | {"version": word, "problems": [word]},
        "c/assessment": assessment(word, alarm("fault") | {"fault": word}),
        "c/alarm": {"schema": 1, "kind": word, "state": word, "message": word},
    }
    for ending, payload in payloads.items():
        payload |= {"time": time, "candidates": candidates}
        spoiled = payload | {data.draw(st.sampled_from(sorted(payload))): data.draw(_ANY)}
        for name, each in ((word, payload), ("other", spoiled)):
            board.take(f"chillwatch/{name}/{ending}", json.dumps(each).encode(), retained)
    assert all(line.text.isprintable() for line in joined(sections(board, "broker")))


def test_the_board_is_bounded_and_a_large_one_fits_the_screen(board, monkeypatch):
    monkeypatch.setattr(board_module, "MOST_TOPICS", 100)
    for number in range(110):
        tell(board, f"g{number}/a", assessment("suspect" if number == 77 else "healthy"))
    assert (len(board.chillers()), board.ignored) == (100, 10)
    lines = [line.text for line in fitted(sections(board, "broker"), 23)]
    assert len(lines) <= 23
    assert lines[5].startswith("g77/a")
    assert sum(line.endswith(" more") for line in lines) == 2
