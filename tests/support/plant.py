"""A gateway's database with a made-up past, for what reads it."""

import math
from contextlib import closing

from msgspec import structs

from chillwatch.core.machine.description import Machine
from chillwatch.core.records import (
    ActiveAlarm,
    AlarmEvent,
    Assessment,
    Candidate,
    Day,
    Energy,
    Entry,
    Forecast,
    Rate,
    Severity,
    Shelf,
    Symptom,
    Tariff,
    Waste,
    rfc3339,
)
from chillwatch.store.records import (
    ChillerState,
    Counters,
    Disk,
    GatewayStatus,
    Limits,
    PastAssessment,
    Snapshot,
)
from chillwatch.store.writer import Store
from chillwatch.views.times import Calendar

HOUR, DAY = 3600, 86_400
END = 1_780_315_200  # noon on 1 June 2026, UTC
HOSTILE = '=</title><script>alert(1)</script><img src=x onerror="alert(1)">{{7*7}}'
TARIFF = Tariff(0.2, "EUR")
DOUBT_KWH = 24  # of a day's excess
SEVERITY = Severity(52, 40, 64, "a rule")
WASTE = Waste(500, 40_000, 100, 8000, "EUR")
WORSENING = structs.replace(SEVERITY, in_a_month=Forecast(71, 55, 86, "a rule"))
WITNESSES = (
    Symptom("extra_bearing", "bearing", "degF", 122, 140, 4),
    Symptom("extra_pump", "pump", "kW", 30, 15, 2),
)
SIGNALS = (
    "chilled_water_entering_temp", "chilled_water_leaving_temp", "condenser_water_entering_temp",
    "condenser_water_leaving_temp", "evaporator_saturation_temp", "condenser_saturation_temp",
    "power",
)  # fmt: skip


def approach(measured):
    return Symptom("condenser_approach", "condenser approach", "K", measured, 2.0, 0.1)


def event(alarm, days_ago, state="raised", fault="condenser_fouling", **fields):
    usual = {
        "kind": "fault" if fault else "uncertainty",
        "candidates": (Candidate(fault or "condenser_fouling", 0.88, 0.05),),
        "uncertainty": 0.1,
        "severity": SEVERITY if fault else None,
        "signals": (),
        "shelved_until": None,
        "message": "The whole message.",
        "summary": "In short.",
        "symptoms": (approach(3.0),),
        "advice": "the tubes",
        "cause": fault or "",
    }
    names = {"id": alarm, "alarm": alarm, "chiller": "", "time": rfc3339(END - days_ago * DAY)}
    return AlarmEvent(**names, state=state, fault=fault, **usual | fields)


def note(days_ago, text):
    return Entry(chiller="", time=rfc3339(END - days_ago * DAY), kind="note", text=text, by="ann")


def day(date, excess_percent):
    excess = 24 * excess_percent
    return Day(
        date=date,
        running_hours=24,
        assessed_hours=24,
        kwh=2400 + excess,
        cooling_kwh=14_400,
        cop=14_400 / (2400 + excess),
        kw_per_ton=3.517 * (2400 + excess) / 14_400,
        assessed_kwh=2400 + excess,
        excess_kwh=excess,
        excess_low=excess - DOUBT_KWH,
        excess_high=excess + DOUBT_KWH,
        excess_percent=excess_percent,
    )


class Chiller:
    """`excess` takes the age in days. Other keywords go into its assessments."""

    def __init__(self, events=(), entries=(), excess=lambda _: 0, name=None, **assessed):
        self.events, self.entries, self.excess, self.assessed = events, entries, excess, assessed
        self.machine = Machine(SIGNALS, name=name, capacity=1055)

    def assessment(self, wall):
        standing = {}
        for each in self.events:
            if each.time <= rfc3339(wall):
                standing[each.alarm] = each
        told = [each for each in standing.values() if each.state != "cleared"]
        faults = [each.fault for each in told if each.fault]
        usual = {
            "status": "fault" if faults else "healthy",
            "candidates": told[0].candidates if faults else (),
            "uncertainty": 0.1,
            "severity": SEVERITY if faults else None,
            "learning": None,
            "name": self.machine.name,
        }
        alarms = tuple(
            ActiveAlarm(e.alarm, e.kind, e.fault, e.time, False, None, e.circuit, e.cause, e.waste)
            for e in told
        )
        excess, wastes = self.excess((END - wall) / DAY), [e.waste for e in told if e.waste]
        wasteful = 24 * excess > max(DOUBT_KWH, 72)
        rate = Rate(8760 * excess, 1752 * excess, "EUR", "last_year") if wasteful else None
        usual["energy"] = Energy(
            today=day(Calendar().date(wall), excess),
            present_percent=excess,
            wasteful=wasteful,
            waste=Rate(wastes[0].kwh_a_year, wastes[0].cost_a_year, "EUR") if wastes else rate,
        )
        return Assessment(time=rfc3339(wall), alarms=alarms, **usual | self.assessed)


def write_plant(state_dir, chillers, days=40, step=3 * HOUR, tariff=TARIFF):
    with closing(Store(state_dir, Limits(), step)) as store:
        for wall in range(END - days * DAY, END + 1, step):
            for name, chiller in chillers.items():
                excess, assessment = chiller.excess((END - wall) / DAY), chiller.assessment(wall)
                sample = store.add_sample(name, assessment.time, dict.fromkeys(SIGNALS, 10.0), {})
                symptoms = (approach(2 + excess / 10 + 0.05 * math.sin(wall)),)
                store.add_assessment(sample, PastAssessment(assessment, symptoms))
                store.put_day(name, day(Calendar().date(wall), excess))
        for name, chiller in chillers.items():
            for each in chiller.events:
                store.add_alarm(structs.replace(each, chiller=name))
            for each in chiller.entries:
                store.add_entry(structs.replace(each, chiller=name))
            last = chiller.assessment(END)
            state = ChillerState(
                id=name, machine=chiller.machine, assessment=last, alarms=last.alarms
            )
            store.chillers.put(state, b"")
        store.put_snapshot(_snapshot(tuple(chillers), store.progress.samples.last, tariff))
        store.commit()


def _snapshot(chillers, last_sample, tariff):
    status = GatewayStatus(
        online=True,
        time=rfc3339(END),
        version="1",
        model="model",
        model_digest="0",
        backlog=0,
        counters=Counters(),
        disk=Disk(0, 1, 1),
        problems=(),
    )
    return Snapshot(
        gateway="plant",
        status=status,
        broker="broker",
        connected=True,
        alarm_backlog=0,
        last_sample=last_sample,
        chillers=chillers,
        links={},
        tariff=tariff,
    )


def mixed_plant():
    """In no order: its ranking is costly, cheap, blind, hungry, serviced, mended."""
    cheap = structs.replace(WASTE, kwh_a_year=5000, cost_a_year=1000)
    until = rfc3339(END + DAY)
    return {
        "mended": Chiller(
            entries=[note(20, HOSTILE)], excess=lambda age: 8 * (age > 20), name=HOSTILE
        ),
        "cheap": Chiller([event("a", 9, waste=cheap)], excess=lambda age: 1.5),
        "hungry": Chiller(excess=lambda age: 10),
        "serviced": Chiller(
            status="maintenance",
            maintenance_until=until,
            shelves=(Shelf("sensor:power", None, until),),
            unlearned=("oil_sump_temp",),
        ),
        "costly": Chiller(
            [event("b", 5, waste=WASTE)], excess=lambda age: max(12 - age, 0), name="Kälte Nord"
        ),
        "blind": Chiller(
            [event("c", 3, fault=None, kind="data", cause="unwatched", symptoms=())],
            status="off",
            uncertainty=None,
        ),
    }
