import json
from itertools import dropwhile

import pytest
from msgspec.structs import fields

from chillwatch.core.records import Day
from chillwatch_tools.simulate.scenario import DAY, Scenario
from tests.support.replayed import run


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """Two healthy weeks from 1 July 2026, then two days of fouling."""
    folder = tmp_path_factory.mktemp("log")
    log, baseline = folder / "log.csv", folder / "baseline.json"
    scenario = Scenario(fault="condenser_fouling", onset=14 * DAY, interval=600)
    columns = scenario.write_log(log, 16 * DAY)
    fitted = run("baseline", log, "--columns", columns, "--out", baseline, "--until", "2026-07-14")
    assert fitted.exit_code == 0 and "Fitted on 33" in fitted.stdout
    return log, columns, baseline


def test_json_is_alarm_events_and_nothing_else(logged):
    log, columns, baseline = logged
    result = run("replay", log, "--columns", columns, "--baseline", baseline, "--json")
    events = list(map(json.loads, result.stdout.splitlines()))
    first, *later = dropwhile(lambda event: event["kind"] == "uncertainty", events)
    assert (first["schema"], first["state"], first["fault"]) == (1, "raised", "condenser_fouling")
    assert first["time"].startswith("2026-07-15T") and first["severity"]["mean"] > 50
    assert {event["alarm"] for event in later} <= {first["alarm"]}
    assert {event["episode"] for event in events} == {first["episode"]}
    assert f"Alarms raised: {len({event['alarm'] for event in events})}." in result.stderr


def test_a_log_that_was_never_assessed_is_not_called_healthy(logged, tmp_path):
    log = tmp_path / "larger.csv"
    columns = Scenario(capacity_kw=5000, interval=600).write_log(log, DAY)
    result = run("replay", log, "--columns", columns, "--baseline", logged[2])
    assert "No sample was assessed" in result.stdout
    assert "outside" in result.stdout and "power" in result.stdout.split("No sample")[1][:200]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--from", "2030-01-01"], "no rows lie between"),
        (["--until", "2026-07-01T03:00"], "too little steady running"),
        (["--from", "01/07/2026"], "is not a time"),
    ],
)
def test_an_unusable_period_is_refused_and_nothing_is_written(logged, tmp_path, options, cause):
    result = run("baseline", logged[0], "--columns", logged[1], "--out", tmp_path / "b", *options)
    assert result.exit_code == 2 and cause in result.stderr
    assert not (tmp_path / "b").exists()


def test_the_log_is_never_overwritten(logged):
    result = run("baseline", logged[0], "--columns", logged[1], "--out", logged[0])
    assert result.exit_code == 2 and "overwrite" in result.stderr


def test_a_file_that_is_no_baseline_is_named(logged):
    log, columns, _ = logged
    result = run("replay", log, "--columns", columns, "--baseline", columns)
    assert result.exit_code == 2 and f"{columns}: not a chillwatch baseline" in result.stderr


def test_it_learns_by_itself_and_sums_up_each_local_day(logged, tmp_path):
    log, columns, _ = logged
    zoned, summary = tmp_path / "zoned.toml", tmp_path / "new" / "summary.json"
    zoned.write_text(f'{columns.read_text()}zone = "+10:00"\n')
    price = ("--price", "0.5", "--currency", "EUR")
    text = run("replay", log, "--columns", zoned, "--summary", summary, *price).stdout
    days = json.loads(summary.read_text())["days"]
    assert list(days[0]) == [field.name for field in fields(Day)]
    assert [day["date"] for day in days] == [f"2026-07-{n:02}" for n in range(1, 18)]
    hours = [day["running_hours"] for day in days]
    assert hours == pytest.approx([14, *[24] * 15, 10], abs=0.2)
    assert days[3]["assessed_hours"] == 0 and days[15]["assessed_hours"] > 20
    kwh = sum(day["kwh"] for day in days)
    assert "Learned a baseline" in text and f"{kwh:,.0f} kWh, {kwh / 2:,.0f} EUR" in text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--price", "nan"], "above 0"),
        (["--price", "0"], "above 0"),
        (["--currency", "EUR"], "needs --price"),
        (["--price", "1", "--currency", "\x1b[2J"], "short name"),
    ],
)
def test_a_bad_price_is_refused(logged, options, cause):
    result = run("replay", logged[0], "--columns", logged[1], *options)
    assert result.exit_code == 2 and cause in result.stderr


def with_notes(logged, folder, rows, *options):
    log, columns, baseline = logged
    notes = folder / "notes.csv"
    notes.write_text(f"Date,Action,Text\n{rows}\n")
    return run(
        "replay", log, "--columns", columns, "--baseline", baseline, "--notes", notes, *options
    )


def test_notes_are_obeyed_in_the_order_of_their_dates(logged, tmp_path):
    rows = """2026-07-16,confirmed,found scale
        2026-07-02,,tubes \x1b[2J cleaned: all of them
        2026-07-03 08:00,Maintenance,1d: service
        2026-07-06,accept,oil_sump_temp: new sensor
        2026-07-08,undo,oil_sump_temp
        2027-01-01,note,much later"""
    result = with_notes(logged, tmp_path, rows, "--json")
    heads = [line.split("  ") for line in result.stderr.splitlines() if line.startswith("2026")]
    assert [(time[5:13], kind) for time, kind in heads if kind != "baseline"] == [
        ("07-02T00", "note"),
        ("07-03T08", "maintenance"),
        ("07-04T08", "maintenance"),
        ("07-06T00", "accept"),
        ("07-08T00", "undo"),
        ("07-16T23", "mark"),
    ]
    assert "[2J cleaned: all of them" in result.stderr and "\x1b" not in result.output
    assert "line 7: left out" in result.stderr
    last = json.loads(result.stdout.splitlines()[-1])
    assert (last["mark"], last["note"]) == ("confirmed", "found scale")


def test_no_alarm_is_raised_in_maintenance(logged, tmp_path):
    assert with_notes(logged, tmp_path, "14/07/2026,maintenance,2026-07-16", "--json").stdout == ""


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("soon,note,x", "'soon' is not a date"),
        ("2026-02-30,note,x", "is not a date"),
        ("03/07/2026,note,x", "ambiguous date"),
        ("2026-07-03,acept,power", "did you mean 'accept'"),
        ("2026-07-03,accept,oil_sump: new", "did you mean 'oil_sump_temp'"),
        ("2026-07-03,note,", "needs a text"),
        ("2026-07-03,maintenance,a while", "a length such as 8h"),
        ("2026-07-03,maintenance,2026-07-01", "before it begins"),
        ("2026-07-01,false,noise", "alarms active at that time: none"),
        ("2026-07-01,undo,power", "not re-zeroed"),
    ],
)
def test_a_bad_note_is_refused_with_its_line(logged, tmp_path, row, cause):
    result = with_notes(logged, tmp_path, row)
    assert result.exit_code == 2 and "notes.csv: line 2: " in result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize("command", ["baseline", "replay"])
@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('"chilled_water_leaving_temp", scale = 10', "chilled_water_leaving_temp was implausible"),
        ('"power", scale = 1e-9', "stopped"),
    ],
)
def test_when_nothing_is_judged_the_signal_and_cause_are_named(
    logged, tmp_path, command, setting, cause
):
    log, columns = tmp_path / "short.csv", tmp_path / "wrong.toml"
    log.write_text("".join(logged[0].read_text().splitlines(True)[:60]))
    signal = setting.split(",")[0]
    columns.write_text(logged[1].read_text().replace(signal, setting))
    out = ["--out", tmp_path / "b"] * (command == "baseline")
    last_lines = run(command, log, "--columns", columns, *out).output.split("No sample")[-1]
    assert cause in last_lines and signal.strip('"') in last_lines
    assert "too little" not in last_lines


def test_a_log_whose_second_half_draws_more_power_is_told_with_the_date(tmp_path):
    log, baseline, summary = (tmp_path / name for name in ("log.csv", "b.json", "days.json"))
    scenario = Scenario(drifting="power", drift=20, onset=14.5 * DAY, interval=1800)
    mapped = log, "--columns", scenario.write_log(log, 29 * DAY)
    assert "changed on about 2026-07-15" in run("baseline", *mapped, "--out", baseline).stdout
    run("replay", *mapped, "--baseline", baseline, "--summary", summary)
    before = json.loads(summary.read_text())["days"][:14]
    assert abs(sum(day["excess_kwh"] for day in before)) < 0.02 * sum(day["kwh"] for day in before)


def test_the_thrust_bearing_bears_witness_that_the_field_logs_oil_cooled(tmp_path, real_data):
    columns, baseline = tmp_path / "columns.toml", tmp_path / "baseline.json"
    bearing = 'extra_thrust_bearing = { column = "Comp Thrust Brg Temp", unit = "degC" }'
    columns.write_text(f"{(real_data / 'field/columns-19xr.toml').read_text()}\n{bearing}\n")
    log = real_data / "field/19xr-clean.csv", "--columns", columns
    run("baseline", *log, "--until", "2025-05-15", "--out", baseline)
    events = map(
        json.loads, run("replay", *log, "--baseline", baseline, "--json").stdout.splitlines()
    )
    alarm = next(each for each in events if each["time"] > "2025-07-18" and each["witnesses"])
    assert alarm["time"] < "2025-07-26" and alarm["symptoms"][0]["name"] == "oil_sump_temp"
    assert [each["name"] for each in alarm["witnesses"]] == ["extra_thrust_bearing"]
    assert "thrust bearing" in alarm["message"] and "sensor" not in alarm["summary"]
    assert alarm["signals"][0] != "oil_sump_temp"
