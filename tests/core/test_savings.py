"""Days and a service log go in, and a saving or the reason for none comes out."""

from datetime import date, timedelta

import numpy as np
import pytest
from msgspec.structs import replace

from chillwatch.core.alarms.actions import Accept, Note, Relearn
from chillwatch.core.energy.savings import services
from chillwatch.core.records import Day, Entry, Tariff
from chillwatch.views.energy import tell_saving
from tests.support.site import Site, scaled

TARIFF = Tariff(0.2, "EUR")
CLEANED = [25] * 10 + [90] + [0] * 10


def dated(number):
    return (date(2027, 5, 1) + timedelta(number)).isoformat()


def ledger(percents):
    noise = np.random.default_rng(0).normal(0, 0.5, len(percents)).tolist()
    return [
        Day(
            date=dated(number),
            running_hours=10,
            assessed_hours=9,
            kwh=800 + 8 * percent,
            excess_percent=percent + noise[number],
            lift=20,
        )
        for number, percent in enumerate(percents)
    ]


def entry(number, kind="note"):
    return Entry(chiller="ch1", time=f"{dated(number)}T09:00:00Z", kind=kind, text="")


def savings(days, log=None, **options):
    log = log or [entry(10)]
    return [each.saving for each in services(log, days, lambda time: time[:10], TARIFF, **options)]


def test_a_service_saves_what_the_excess_fell_by():
    (saving,) = savings(ledger(CLEANED))
    assert 16 < saving.low < 20 < saving.high < 24
    assert saving.kwh_a_year == pytest.approx(365_000 * 0.2, rel=0.03)
    assert saving.cost_a_year == pytest.approx(saving.kwh_a_year * 0.2, abs=1)
    assert (saving.hours_before, saving.hours_after) == (63, 63)
    assert "a week at the recent rate" in tell_saving(saving)


def test_its_year_is_the_chillers_own_or_the_hours_given():
    days = ledger([25] * 400 + CLEANED[10:])
    (seen,) = savings(days[:100] + days[300:], [entry(400)])
    assert seen.kwh_a_year == pytest.approx(165_000 * 0.2, rel=0.03)
    (given,) = savings(ledger(CLEANED), hours_a_year=1000)
    assert given.kwh_a_year == pytest.approx(100_000 * 0.2, rel=0.03)
    assert "a year" in tell_saving(seen) and "a year" in tell_saving(given)


def test_a_figure_never_changes():
    days = ledger(CLEANED + [7] * 60)
    assert savings(days[:19]) == savings(days)


def test_a_service_that_changed_nothing_saves_nothing():
    (saving,) = savings(ledger([8] * 21))
    assert saving.low < 0 < saving.high and "EUR" not in tell_saving(saving)


def test_notes_with_under_a_week_of_running_between_them_share_one():
    first, second = savings(ledger(CLEANED + [0] * 20), [entry(10), entry(12), entry(25)])
    assert first.percent == pytest.approx(20, abs=1) and second.low < 0 < second.high


@pytest.mark.parametrize(
    ("days", "words"),
    [
        (slice(0), "before this"),
        (slice(4, None), "before this"),
        (slice(15), "after 4 more days"),
    ],
)
def test_too_few_days_give_no_figure_and_say_what_is_missing(days, words):
    (saving,) = savings(ledger(CLEANED)[days])
    assert saving.percent is saving.cost_a_year is None and words in tell_saving(saving)


@pytest.mark.parametrize(
    ("after", "why"),
    [
        ({"lift": 26}, "conditions"),
        ({"kwh": 400}, "conditions"),
        ({"doubted_hours": 5}, "meter"),
        ({"excess_percent": -15, "kwh": 680}, "meter"),
    ],
)
def test_none_is_stated_if_something_else_has_changed(after, why):
    days = ledger(CLEANED)
    (saving,) = savings(days[:11] + [replace(day, **after) for day in days[11:]])
    assert (saving.percent, saving.unstated) == (None, why)


def test_it_waits_for_conditions_that_both_sides_have_seen():
    days = ledger(CLEANED + [0] * 10)
    days[11:20] = [replace(day, lift=30, excess_percent=-6, kwh=752) for day in days[11:20]]
    assert savings(days)[0].percent == pytest.approx(20, abs=1)


@pytest.mark.parametrize(
    ("act", "before", "after", "why"),
    [
        (None, 1.1, 1.0, None),
        (None, 1.0, 0.85, "meter"),
        (Accept(("power",), force=True), 1.15, 1.15, "accepted"),
        (Relearn(force=True), 1.15, 1.15, "baseline"),
    ],
)
def test_from_readings_to_a_saving(act, before, after, why):
    site = Site(3600)
    site.run(9 * 24 + 12, scaled(power=before))
    for each in filter(None, (act, Note(note="service"))):
        site.obey(each)
    site.run(24 * 24, scaled(power=after))
    (saving,) = savings(list(site.days.values()), site.entries)
    assert saving.unstated == why
    assert saving.percent == (None if why else pytest.approx(9.1, abs=1))
