from datetime import date, timedelta
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pytest

from chillwatch.core.energy.days import saving_across, total
from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER, Machine
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import Day, Tariff
from tests.support import simulated as sim
from tests.support.scripted import sure
from tests.support.simulated import HOUR, feed, series
from tests.support.site import Site, scaled, shifted

TARIFF = Tariff(0.2, "EUR")
WATER = (*CHILLED, *CONDENSER_WATER, "power")
HUNGRY = scaled(power=1.15)


def days_of(judged):
    return {day.date: day for day in judged.days}


def test_a_days_totals_are_the_integrals_of_its_samples():
    times, columns = series(49, 900, nightly_stop=6 * HOUR)
    day = days_of(feed(sim.monitor(), times, columns))["2026-07-02"]
    second = slice(96, 192)
    delta = columns[CHILLED[0]] - columns[CHILLED[1]]
    cooling = (4.19 * columns["chilled_water_flow"] * delta)[second][24:].sum() / 4
    assert day.running_hours == 18 and 16 < day.assessed_hours < 18
    assert day.kwh == pytest.approx(columns["power"][second].sum() / 4, abs=0.1)
    assert day.cooling_kwh == pytest.approx(cooling, abs=0.1)
    assert day.cop == pytest.approx(cooling / day.kwh, rel=0.02)
    assert day.kw_per_ton == pytest.approx(3.517 / day.cop, rel=0.01)
    assert day.excess_low < 0 < day.excess_high


def test_days_are_local_and_one_with_a_clock_change_has_25_hours():
    watcher = sim.monitor(zone=ZoneInfo("Europe/Berlin"))
    judged = feed(watcher, *series(72, 1800, start=1792800000.0))
    assert days_of(judged)["2026-10-25"].running_hours == 25


def test_the_energy_counter_goes_on_across_midnight_and_a_restart():
    site = Site()
    site.run(30)
    site.restart()
    site.run(30)
    energy = site.assessment.energy
    assert len(site.days) == 3 and energy.today.kwh < energy.total_kwh / 4
    assert energy.total_kwh == pytest.approx(sum(day.kwh for day in site.days.values()), abs=0.3)


def test_a_restart_keeps_the_days_totals():
    site, steady = Site(), Site()
    site.run(12)
    site.restart()
    site.run(12)
    steady.run(24)
    assert site.days["2026-07-01"].kwh == pytest.approx(steady.days["2026-07-01"].kwh, rel=0.04)


def test_a_clock_that_steps_back_over_midnight_wipes_no_day():
    times, columns = series(30, 900)
    wall = times - HOUR * (times > times[0] + 24.5 * HOUR)
    day = days_of(feed(sim.monitor(), times, columns, wall))["2026-07-01"]
    assert day.running_hours == pytest.approx(24, abs=1.1)


@pytest.mark.parametrize("signals", [None, WATER], ids=["metered", "water only"])
def test_more_power_for_the_same_cooling_is_counted(signals):
    site = Site(signals=signals)
    site.run(72, HUNGRY)
    whole = total(site.days.values())
    assert whole.excess_kwh == pytest.approx(whole.kwh * 0.15 / 1.15, rel=0.2)
    assert 0 < whole.excess_low < whole.excess_kwh < whole.excess_high
    energy = site.assessment.energy
    assert energy.kw / energy.expected_kw == pytest.approx(1.15, abs=0.05)
    assert energy.cv_rmse < 5 and abs(energy.nmbe) < 1
    assert (energy.assumed is None) == (signals is None)


def test_excess_power_is_named_and_priced_and_its_clearing_claims_no_saving():
    site = Site(tariff=TARIFF)
    site.run(24)
    site.run(96, HUNGRY)
    (alarm,) = site.monitor.active()
    assert alarm.fault == "excess_power"
    wasted = total(list(site.days.values())[1:]).kwh * 0.15 / 1.15
    assert alarm.waste.kwh == pytest.approx(wasted, rel=0.3)
    assert alarm.waste.kwh_a_year == pytest.approx(wasted / 4 * 365, rel=0.3)
    assert alarm.waste.cost == pytest.approx(alarm.waste.kwh * 0.2, abs=0.1)
    assert "power meter" in site.events[-1].advice and "EUR" in site.events[-1].message
    assert site.run(48) == [("cleared", "excess_power")]
    assert site.events[-1].saving is None


def test_no_price_no_money():
    site = Site()
    site.run(24, fault="non_condensables")
    waste = site.monitor.active()[0].waste
    assert waste.kwh > 0 and (waste.cost, waste.cost_a_year, waste.currency) == (None,) * 3


def test_a_thermometer_is_not_billed_for_another_faults_waste():
    site, drifted, causes = (
        Site(scripted=True),
        shifted(oil_feed_temp=-5),
        ("sensor:oil_feed_temp", "non_condensables"),
    )
    site.run(72, drifted, says=sure(causes[0]))
    site.run(24, drifted, fault=causes[1], says=sure(*causes))
    sensor, fault = site.monitor.active()
    assert sensor.waste is None and fault.waste.kwh > 0


@pytest.mark.parametrize("signals", [None, WATER], ids=["metered", "water only"])
@pytest.mark.parametrize("flow", [0.75, 1.25])
def test_a_change_of_chilled_water_flow_is_not_waste(signals, flow):
    def pumped(columns):
        entering, leaving = (columns[name] for name in CHILLED)
        entering[:] = leaving + (entering - leaving) / flow
        columns["chilled_water_flow"] *= flow

    site = Site(signals=signals)
    site.run(72, pumped)
    assert total(site.days.values()).excess_percent == pytest.approx(0, abs=3)


def test_a_flow_meter_mapped_later_keeps_the_excess_a_number():
    site = Site(3600, signals=WATER)
    site.restart((*WATER, "chilled_water_flow"))
    site.run(7 * 24)
    assert site.assessment.unlearned == ()
    assert total(site.days.values()).excess_percent == pytest.approx(0, abs=3)


def by_current(hours, unit, factor=1.0):
    times, columns = series(hours, 1800, sensors="panel")
    columns["motor_current"] = columns.pop("power") * factor / 2
    return Machine(tuple(columns), units=(("motor_current", unit),)), times, columns


def test_motor_current_gives_percent_and_no_kwh_and_only_in_its_baselines_unit():
    machine, *healthy = by_current(7 * 24, "percent")
    baseline = sim.fit(*healthy, machine=machine)
    watcher = Monitor("ch1", machine, sim.model(), baseline, tariff=TARIFF)
    judged = feed(watcher, *by_current(48, "percent", 1.15)[1:])
    day = total(days_of(judged).values())
    assert day.excess_percent == pytest.approx(15, abs=3) and day.kwh is day.excess_kwh is None
    assert not any(event.waste or event.excess_kw for event in judged.events)
    amperes = msgspec.structs.replace(machine, units=(("motor_current", "A"),))
    with pytest.raises(InputError, match="motor_current in percent, and now it is in A"):
        Monitor("ch1", amperes, sim.model(), baseline)


def ledger(percents):
    noise = np.random.default_rng(0).normal(0, 0.5, len(percents)).tolist()
    return [
        Day(
            date=(date(2027, 5, 1) + timedelta(number)).isoformat(),
            running_hours=10,
            assessed_hours=9,
            kwh=1000,
            excess_percent=percent + noise[number],
        )
        for number, percent in enumerate(percents)
    ]


def test_a_service_saves_what_the_excess_fell_by():
    saving = saving_across(ledger([25] * 10 + [90] + [0] * 10), "2027-05-11T09:00:00Z", TARIFF)
    assert 18 < saving.low < 20 < saving.high < 22
    assert saving.kwh_a_year == pytest.approx(365_000 * 0.2, rel=0.03)
    assert saving.cost_a_year == pytest.approx(saving.kwh_a_year * 0.2, abs=1)
    assert (saving.hours_before, saving.hours_after) == (90, 90)


def test_a_service_that_changed_nothing_saves_nothing():
    saving = saving_across(ledger([8] * 21), "2027-05-11", None)
    assert saving.low < 0 < saving.high and saving.cost_a_year is None


@pytest.mark.parametrize("days", [0, 13])
def test_too_few_days_give_no_figure(days):
    saving = saving_across(ledger([10] * days), "2027-05-11", TARIFF)
    assert saving.percent is saving.kwh_a_year is saving.cost_a_year is None


def test_a_fault_that_costs_no_clear_power_is_not_billed():
    site = Site(scripted=True)
    site.run(48, shifted(subcooling=-2), says=sure("refrigerant_leak"))
    assert site.causes and not site.monitor.active()[0].waste
    assert not any(event.waste or event.excess_kw is not None for event in site.events)


def test_a_new_alarm_is_billed_for_the_hours_that_it_took_to_notice():
    site = Site(scripted=True)
    site.run(6, HUNGRY, says=sure("excess_power"))
    assert site.events[0].waste.kwh == pytest.approx(2 * site.events[0].excess_kw, rel=0.05)
