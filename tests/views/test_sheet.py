"""What a chiller's page says of a made-up past."""

import math
import re

import pytest

pytest.importorskip("jinja2")

from chillwatch.core.records import Candidate
from chillwatch.model.bundle import load_bundle
from chillwatch.shipped import default_bundle
from chillwatch.store.reader import read_overview
from chillwatch.views.history import PAGE_DETAIL
from chillwatch.views.page import sheet
from chillwatch.views.stored import stored_history
from chillwatch.views.units import Units
from tests.support import plant
from tests.support.plant import DAY, END, HOSTILE, WASTE, Chiller, event, note, write_plant
from tests.support.report import Html


@pytest.fixture(scope="module")
def model():
    return load_bundle(default_bundle())


@pytest.fixture
def page_of(tmp_path, model):
    def page_of(chiller, us=False, until=END + 1, **options):
        write_plant(tmp_path, {"ch1": chiller}, **{"step": 3600} | options)
        overview, period = read_overview(tmp_path), (END - 400 * DAY, until)
        state = overview.chillers[0]
        history = stored_history(tmp_path, overview, state, model, period, PAGE_DETAIL)
        return Html(sheet(history, Units(us)).html)

    return page_of


def test_it_opens_with_what_is_wrong_how_sure_the_cost_and_what_to_do(page_of):
    events = [event("a", 9), *(event("a", n, "updated", waste=WASTE) for n in range(8, 0, -1))]
    page = page_of(Chiller(events, excess=lambda age: 10 * (age < 9)), us=True)
    assert re.search(
        "point to condenser fouling.*How sure Very likely.*How bad 52 of 100.*"
        r"What it costs 8,000 EUR a year 100 EUR \(500 kWh\) so far.*What to do Check the tubes",
        page.text("verdict"),
    )
    assert page.text("alarms").count("Condenser fouling") == 1
    assert "8 updates" in page.text("alarms")
    assert "5.40 °F against 3.60 °F" in page.text("alarms")
    assert "300 tons" in page.text()
    assert not re.search(r"degC|°C|L/s|\bK\b", page.text())


def test_an_old_alarm_is_not_the_headline(page_of):
    events = [event("old", 35, fault="low_condenser_flow"), event("new", 5, fault=None)]
    verdict = page_of(Chiller(events)).text("verdict")
    assert verdict.startswith("The chiller has changed")
    assert "An earlier alarm still stands: low condenser flow" in verdict


def test_how_sure_stays_true_as_an_alarm_grows_old(page_of):
    verdict = page_of(Chiller([event("a", 35)], excess=lambda age: 10)).text("verdict")
    assert re.match("The symptoms point to .* How sure Very likely as of 27 Apr", verdict)


def test_an_event_of_the_first_release_is_told_by_its_message(page_of):
    old = event("a", 9, message=HOSTILE, summary="", symptoms=(), advice="", cause="")
    page = page_of(Chiller([old]), days=10)
    assert HOSTILE in page.text("alarms")
    assert "Check the condenser" in page.text("verdict")
    assert "<script" not in page.html


@pytest.mark.parametrize(
    ("excess", "tone", "words"),
    [
        (lambda age: 10, "wasteful", "is using 10% more power"),
        (
            lambda age: 10 * (age > 12),
            "healthy",
            "Over the whole period it used 6% more power",
        ),
        (lambda age: 2, "healthy", "No fault found"),
    ],
)
def test_waste_is_told_without_an_alarm(page_of, excess, tone, words):
    page = page_of(Chiller(excess=excess), days=30)
    assert (page.tone, words in page.text("verdict")) == (tone, True)


def test_so_is_a_large_excess_whose_interval_holds_zero(page_of, monkeypatch):
    monkeypatch.setattr(plant, "DOUBT_KWH", 400)
    assert "may be using 10% more" in page_of(Chiller(excess=lambda age: 10), days=9).text()


def test_months_are_summed_and_without_a_price_there_is_no_money(page_of):
    page = page_of(Chiller(excess=lambda age: 10, energy=None), tariff=None)
    assert re.search(r"May 2026 744 h 81,840 kWh 5\.45 0\.6[45] \+10\.0% \+7,440 ", page.text())
    assert not re.search("EUR|Its cost", page.text())


def test_notes_are_on_every_chart_with_their_savings(page_of):
    entries = [note(20, HOSTILE), note(0, "looked at it")]
    page = page_of(Chiller(entries=entries, excess=lambda age: 8 * (age > 20)))
    assert re.search(
        r"Saved 7\.\d%, or [\d,]+ EUR a week at the recent rate, since 12 May", page.text("verdict")
    )
    assert page.html.count('class="pin"') == 2 * page.html.count('class="plot') >= 8
    assert re.search(
        rf"2 looked at it .*known after 7 more days.* 1 {re.escape(HOSTILE)} by ann "
        r"Saved 7\.\d% \(90% interval .*EUR",
        page.text("log"),
    )


def test_notes_close_together_share_one_saving_and_the_first_keeps_the_banner(page_of):
    entries = [note(20, "tubes cleaned"), note(18, "door lock replaced")]
    page = page_of(Chiller(entries=entries, excess=lambda age: 8 * (age > 20)))
    assert "tubes cleaned" in page.text("verdict") and "door" not in page.text("verdict")
    assert page.tone == "healthy" and "One service with the note of 12 May" in page.text("log")
    assert len(set(re.findall(r"Saved [\d.]+%", page.text()))) == 1


def test_an_unwatched_chiller_is_never_all_clear(page_of):
    blind = event("a", 2, fault=None, kind="data", cause="unwatched", summary="It cycles.")
    page = page_of(Chiller([blind]), days=3)
    assert (page.tone, "It cycles." in page.text("verdict")) == ("unwatched", True)
    assert "No fault found" not in page.text()


def test_nor_is_one_whose_gateway_has_stopped(page_of):
    page = page_of(Chiller(), days=3, until=math.inf)
    assert (page.tone, "not running" in page.text("verdict")) == ("offline", True)


def test_no_candidate_is_shown_at_nothing(page_of):
    candidates = (Candidate("condenser_fouling", 0.9, 0.1), Candidate("excess_oil", 0.001, 0.2))
    page = page_of(Chiller([event("a", 1)], candidates=candidates), days=3)
    assert not re.search(r"oil \(|oil % probable", page.text())


def test_a_year_has_at_most_a_point_a_day(page_of):
    page = page_of(Chiller(excess=lambda age: age % 7), days=365, step=4 * 3600)
    assert max(len(path.split()) for path in re.findall(r' d="([^"]*)"', page.html)) < 1600


@pytest.mark.parametrize(
    ("us", "now", "usual"), [(False, "50 °C", "60 °C"), (True, "122 °F", "140 °F")]
)
def test_it_shows_witnesses_and_the_severity_in_a_month(page_of, us, now, usual):
    told = event("a", 0.1, severity=plant.WORSENING, witnesses=plant.WITNESSES)
    page = page_of(Chiller([told]), us=us, days=2)
    assert "about 71 in a month (55 to 86)" in page.text("verdict")
    assert f"same time Measured If healthy Bearing {now} {usual} Pump 30 kW" in page.text("verdict")
    assert f"Moved at the same time: bearing {now} against {usual}; pump" in page.text("alarms")
