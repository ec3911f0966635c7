"""When a chiller counts as stopped, unsteady or fit to be judged, and what it says if not."""

import numpy as np
import pytest
from msgspec.structs import replace

from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER
from tests.support import simulated as sim
from tests.support.scripted import HEALTHY
from tests.support.simulated import DAY, HOUR, SIGNALS
from tests.support.site import Site, dead, scaled, shifted

WATER = (*CHILLED, *CONDENSER_WATER, "power")


def running(interval=60, **options):
    site = Site(interval, scripted=True, **options)
    site.run(2)
    return site


def rows_of(columns):
    return np.arange(len(columns[CHILLED[0]]))


def swinging(name, amount):
    def spoil(columns):
        columns[name] += amount * (-1) ** rows_of(columns)

    return spoil


def uncooled(columns):
    columns[CHILLED[0]][:] = columns[CHILLED[1]] + 0.2


def equalised(columns):
    columns["condenser_saturation_temp"][:] = columns["evaporator_saturation_temp"] + 1


@pytest.mark.parametrize(
    ("spoilers", "status"),
    [
        ([], "healthy"),
        ([scaled(power=0.02)], "off"),
        ([scaled(power=0.08), uncooled], "off"),
        ([uncooled, equalised], "off"),
        ([scaled(power=0.05), equalised], "off"),
        ([uncooled], "unsteady"),
        ([swinging(CHILLED[1], 1)], "unsteady"),
        ([swinging(CONDENSER_WATER[0], 1.2)], "unsteady"),
        ([swinging("power", 30)], "unsteady"),
        ([dead(CONDENSER_WATER[0])], "bad_data"),
    ],
)
def test_what_the_readings_say_of_its_running(spoilers, status):
    site = running()
    site.run(0.5, *spoilers)
    assert set(site.row_statuses[15:]) == {status}


def test_it_settles_for_half_an_hour_after_a_start_and_then_warms_up():
    site = Site(60, scripted=True)
    site.run(2)
    assert site.row_statuses == ["unsteady"] * 30 + ["warming_up"] * 41 + ["healthy"] * 49
    site.run(0.1, nightly_stop=DAY)
    site.run(1)
    assert site.row_statuses == ["unsteady"] * 30 + ["healthy"] * 30


@pytest.mark.parametrize(("blind_hours", "status"), [(0.3, "healthy"), (0.7, "unsteady")])
def test_it_may_have_stopped_unseen_while_it_could_not_be_read(blind_hours, status):
    site = running()
    site.run(blind_hours, dead())
    site.run(0.4)
    assert site.row_statuses[-1] == status


def test_readings_that_stand_still_are_no_evidence_even_before_they_count_as_frozen():
    times, columns = sim.series(4, 60)
    for column in columns.values():
        column[150:] = column[150]
    judged = sim.feed(sim.monitor(says=HEALTHY), times, columns)
    assert judged.events == [] and sim.statuses(judged)[175::20] == ["healthy", *["unsteady"] * 3]


def swapped(columns):
    cold, warm = CONDENSER_WATER
    columns[cold], columns[warm] = columns[warm], columns[cold]


def no_rise(columns):
    columns[CONDENSER_WATER[1]][:] = columns[CONDENSER_WATER[0]] + 0.1


@pytest.mark.parametrize(
    ("spoil", "reason", "statuses"),
    [(swapped, "reversed", {"unsteady"}), (no_rise, "no_rise", {"healthy"})],
)
def test_condenser_water_that_cannot_be_so_is_told_after_hours(spoil, reason, statuses):
    site = running(300)
    assert site.run(1, spoil) == []
    site.run(4, spoil)
    assert [reason in event.message for event in site.events] == [True]
    assert site.statuses == statuses
    if reason == "no_rise":
        assert "condenser_approach" not in {each.name for each in site.monitor.symptoms()}


def cycling(columns):
    columns["power"][::3] = 0
    columns[CHILLED[0]][::3] = columns[CHILLED[1]][::3]


def dropping_out(columns):
    columns["power"][rows_of(columns) % 3 > 0] = np.nan


@pytest.mark.parametrize(
    ("interval", "spoil", "reason"),
    [
        (300, swinging(CHILLED[1], 2), "swinging"),
        (1800, uncooled, "no_cooling"),
        (3 * HOUR, scaled(), "sparse"),
        (1800, scaled(power=8), "load"),
        (1800, shifted(**dict.fromkeys((*CHILLED, "evaporator_saturation_temp"), 12)), "leaving"),
        (1800, scaled(power=0), "seems_on"),
        (1800, dropping_out, "bad_data"),
    ],
)
def test_a_day_of_running_without_a_verdict_says_why(interval, spoil, reason):
    site = running(interval)
    assert site.run(20, spoil) == []
    assert site.run(40, spoil) == [("raised", f"unwatched:{reason}")]
    assert site.run(1, interval=300) == []
    assert site.run(4, interval=300) == [("cleared", f"unwatched:{reason}")]


def test_short_cycling_is_not_told_twice():
    site = running(600)
    site.run(21, swinging(CHILLED[1], 0), scaled(power=8))
    site.run(72, cycling)
    assert [cause for cause in site.causes if "cycling" in cause] == ["unwatched:cycling"]


def test_a_verdict_starts_the_day_afresh_and_a_long_gap_is_not_running():
    site = running(1800)
    for _ in range(3):
        assert site.run(16, uncooled) + site.run(1) == []
    site.now += 5 * DAY
    assert site.run(12, uncooled) == []


def standing_water(columns):
    columns["chilled_water_flow"][:] = 0


@pytest.mark.parametrize(
    ("signals", "spoilers", "told"),
    [
        (WATER, [shifted(**{CHILLED[0]: 2, CONDENSER_WATER[1]: 2})], True),
        (SIGNALS, [standing_water], False),
        (SIGNALS, [equalised], False),
        (SIGNALS, [no_rise], False),
        (WATER, [shifted(**{CHILLED[0]: 2}), no_rise], False),
    ],
)
def test_a_stopped_chiller_seems_on_only_if_heat_is_being_moved(signals, spoilers, told):
    site = running(1800, signals=signals)
    site.run(72, scaled(power=0), *spoilers)
    assert ("unwatched:seems_on" in site.causes) == told


def test_seeming_on_for_a_little_after_each_stop_never_adds_up():
    site = running(1800)
    for _ in range(10):
        assert site.run(4, scaled(power=0)) + site.run(20, nightly_stop=DAY) == []


def test_the_running_signal_has_the_last_word_on_a_stop():
    times, columns = sim.series(2, 600)
    columns["running"] = np.zeros(len(times))
    assert set(sim.statuses(sim.feed(sim.monitor(tuple(columns)), times, columns))) == {"off"}


def test_outdoor_air_may_swing_more_than_a_towers_water():
    site = running(condenser="air")
    site.run(0.5, swinging("outdoor_air_temp", 1.2))
    assert site.row_statuses[-1] == "healthy"


def test_a_circuit_is_off_once_its_pressures_are_equal_and_settles_sooner_than_the_chiller():
    def idle(columns):
        columns["A.condenser_saturation_temp"][:] = columns["A.evaporator_saturation_temp"]

    site = running(circuits=2)
    site.run(0.1, idle)
    assert site.assessment.circuits["A"] == "off"
    site.run(0.15)
    assert site.assessment.circuits["A"] == "unsteady"
    site.run(0.1)
    assert site.assessment.circuits["A"] == "healthy"


def test_a_circuit_that_is_not_assessed_is_the_chillers_status_too():
    site = running(1800, circuits=2)
    parts = site.monitor.baseline.parts
    site.resume(replace(site.monitor.baseline, parts={n: parts[n] for n in ("", "B")}), None)
    site.run(6)
    assert (site.assessment.circuits["A"], site.assessment.status) == ("learning", "learning")


def test_one_broken_condenser_sensor_is_not_taken_for_a_swapped_pair():
    site = running(300)
    site.run(6, shifted(**{CONDENSER_WATER[1]: -25}))
    assert [event.signals for event in site.events] == [CONDENSER_WATER[1:]]


def test_little_cooling_need_not_warm_the_condenser_water():
    def little(columns):
        columns[CHILLED[0]][:] = columns[CHILLED[1]] + 1.5

    assert running(300).run(12, little, no_rise) == []


@pytest.mark.parametrize(("hours", "told"), [((0, 2), False), ((2, 8), True), ((8, 23), False)])
def test_a_standstill_shows_sensors_errors_only_from_its_second_hour_to_its_eighth(hours, told):
    def warm_return(columns):
        hour = rows_of(columns) / 2 % 24
        columns[CHILLED[0]] += 6 * ((hours[0] <= hour) & (hour < hours[1]))

    site = Site(scripted=True, signals=(*CHILLED, "power", "chilled_water_flow"), learned=False)
    site.run(96, warm_return, nightly_stop=23 * HOUR if hours[0] else 4 * HOUR)
    assert ("check:offset" in [event.cause for event in site.events]) == told
