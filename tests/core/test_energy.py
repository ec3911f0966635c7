from zoneinfo import ZoneInfo

import msgspec
import pytest

from chillwatch.core.alarms.actions import Note
from chillwatch.core.energy.days import total
from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER, Machine
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import Tariff
from chillwatch.views.energy import tell_excess
from chillwatch.views.standing import Seen, standing
from tests.support import simulated as sim
from tests.support.scripted import sure
from tests.support.simulated import DAY, HOUR, feed, series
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


@pytest.mark.parametrize("days", [-400, -3, 3, 4000])
def test_a_clock_that_is_wrong_for_three_samples_replaces_no_day(days):
    times, columns = series(6 * 24, 1800)
    wall = times.copy()
    wall[220:223] += days * DAY
    watcher, steady = sim.monitor(), days_of(feed(sim.monitor(), times, columns))
    blocks = (slice(start, start + 7) for start in range(0, len(times), 7))
    found = {}
    for rows in blocks:
        part = {name: column[rows] for name, column in columns.items()}
        found |= days_of(feed(watcher, times[rows], part, wall[rows]))
    for name in sorted(steady)[:5]:
        assert found[name].running_hours >= steady[name].running_hours - 1.5
    assert min(found) == min(steady)


def test_a_day_without_a_verdict_has_no_excess():
    site = Site(learned=False)
    site.run(30)
    whole = total(site.days.values())
    assert whole.kwh and whole.excess_kwh is whole.excess_low is whole.excess_percent is None


def test_a_percentage_and_its_kwh_are_of_the_same_hours():
    site = Site(scripted=True, signals=(*CHILLED, CONDENSER_WATER[0], "power"))
    site.run(2, HUNGRY)
    site.run(21, HUNGRY, fault="low_evaporator_flow")
    day = site.assessment.energy.today
    assert day.assessed_kwh < day.kwh / 4
    assert day.excess_kwh / (day.assessed_kwh - day.excess_kwh) == pytest.approx(
        day.excess_percent / 100, abs=0.005
    )
    assert "that could be judged" in tell_excess(day, None)


def hungry_waste(site, hours):
    site.run(hours, HUNGRY, says=sure("excess_power"))
    return site.monitor.active()[0].waste


def test_a_first_day_is_costed_by_the_week_at_its_own_rate():
    site = Site(scripted=True)
    waste, day = hungry_waste(site, 4), site.assessment.energy.today
    assert waste.year_basis == "recent_rate" and "a week at the" in site.events[0].message
    assert waste.kwh_a_year == pytest.approx(day.kwh / 3.5 * 8760 * 0.15 / 1.15, rel=0.2)


def test_the_running_hours_of_a_year_can_be_given():
    site = Site(scripted=True)
    site.machine = msgspec.structs.replace(site.machine, running_hours_a_year=2000)
    site.restart()
    waste, whole = hungry_waste(site, 72), total(site.days.values())
    assert waste.year_basis == "running_hours" and "kWh a year" in site.events[0].message
    assert waste.kwh_a_year == pytest.approx(whole.kwh / 72 * 2000 * 0.15 / 1.15, rel=0.1)


def test_months_without_rows_cost_nothing():
    site = Site(3600, scripted=True)
    site.run(90 * 24)
    bill, site.now = total(site.days.values()).kwh, site.now + 276 * DAY
    waste = hungry_waste(site, 48)
    assert waste.year_basis == "last_year"
    assert waste.kwh_a_year == pytest.approx(bill * 0.15 / 1.15, rel=0.15)


def test_one_standing_change_has_one_cost():
    site = Site(3600, scripted=True, nightly_stop=8 * HOUR)
    site.run(30 * 24)
    hungry_waste(site, 48)
    costs = [hungry_waste(site, 17).kwh_a_year for _ in range(30)]
    assert max(costs) < 1.15 * min(costs)
    assert site.assessment.energy.waste.kwh_a_year == costs[-1]


def test_a_standing_alarm_keeps_its_cost_through_good_and_bad_weeks_but_follows_a_leap():
    site = Site(3600, scripted=True)
    site.run(30 * 24)
    site.run(48, scaled(power=1.25), says=sure("excess_power"))
    hungry_waste(site, 14 * 24)
    costs = []
    for power in (1.1, 1.2, 1.1, 1.2, 1.6):
        site.run(7 * 24, scaled(power=power), says=sure("excess_power"))
        costs.append(site.monitor.active()[0].waste.kwh_a_year)
    assert max(costs[:-1]) < 1.25 * min(costs[:-1]) and costs[-1] > 2 * costs[0]


def test_a_repaired_fault_wastes_nothing_while_its_alarm_waits_to_clear():
    site = Site(3600, scripted=True)
    hungry_waste(site, 20 * 24)
    site.run(36, says={"healthy": 0.6})
    assert site.monitor.active() and not site.assessment.energy.waste


def test_the_healthy_weeks_before_an_alarm_are_no_part_of_its_cost():
    site = Site(3600, scripted=True)
    site.run(40 * 24)
    site.run(12, scaled(power=1.01), shifted(oil_sump_temp=-9), says=sure("excess_power"))
    site.run(5 * 24, scaled(power=1.05), says=sure("excess_power"))
    assert site.assessment.energy.present_percent == pytest.approx(5, abs=1)
    assert site.monitor.active()[0].waste


def test_a_growing_fault_costs_what_it_does_now():
    site = Site(3600, scripted=True)
    site.run(30 * 24)
    for day in range(60):
        site.run(24, scaled(power=1 + day / 500), says=sure("excess_power"))
    assert site.assessment.energy.present_percent > 9


@pytest.mark.parametrize(("noted", "hours"), [(True, 1), (False, 24)])
def test_waste_without_an_alarm_has_its_cost_until_it_is_repaired(noted, hours):
    site = Site(scripted=True, tariff=TARIFF)
    site.run(10 * 24, scaled(power=1.06))
    site.restart()
    energy = site.assessment.energy
    assert energy.wasteful and energy.waste.cost_a_year > 0 and not site.events
    assert standing("far", "ch1", Seen.of(site.assessment)).worst == "wasteful"
    if noted:
        site.obey(Note(note="cleaned"))
    site.run(hours)
    assert not (site.assessment.energy.wasteful or site.assessment.energy.waste)


def test_the_days_under_an_alarm_that_has_cleared_are_no_present_waste():
    site = Site(scripted=True)
    hungry_waste(site, 96)
    assert site.run(8) == [("cleared", "excess_power")]
    assert site.assessment.energy.present_percent < 3 and not site.assessment.energy.wasteful


def test_a_fault_that_costs_no_clear_power_is_not_billed():
    site = Site(scripted=True)
    site.run(48, shifted(subcooling=-2), says=sure("refrigerant_leak"))
    assert site.causes and not site.monitor.active()[0].waste
    assert not any(event.waste or event.excess_kw is not None for event in site.events)


def test_a_new_alarm_is_billed_for_the_hours_that_it_took_to_notice():
    site = Site(scripted=True)
    site.run(6, HUNGRY, says=sure("excess_power"))
    assert site.events[0].waste.kwh == pytest.approx(2 * site.events[0].excess_kw, rel=0.05)
