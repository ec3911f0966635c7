"""Rows to fill a store with."""

from chillwatch.core.records import AlarmEvent, rfc3339

VALUES = {"power": 150.25, "oil_sump_temp": 48.125, "discharge_temp": 60.5, "subcooling": 4.1}


def fill(store, count, *, delivered=True, interval=10, batch=100):
    progress = store.progress
    for number in range(count):
        progress.uptime += interval
        row = store.add_sample("ch1", rfc3339(progress.uptime), VALUES, {})
        if delivered:
            progress.samples.settle(row.number, "ch1")
        if number % batch == batch - 1:
            store.commit()
    store.commit()


def alarm(number, message="Check the sensor."):
    nothing = dict.fromkeys(("fault", "uncertainty", "severity", "shelved_until"))
    names = {"id": f"a-{number}", "alarm": "a", "chiller": "ch1", "time": rfc3339(number)}
    return AlarmEvent(
        **nothing, **names, kind="data", state="raised", candidates=(), signals=(), message=message
    )
