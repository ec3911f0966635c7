import csv
import io
import json
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from chillwatch.store.reader import read_alarms
from tests.support.gateway import SENTINEL, moments
from tests.support.operated import FAULT_HOUR, HOURS, at, command, play
from tests.support.plant import DAY, HOSTILE, mixed_plant, write_plant


def exported(site, *words):
    return list(csv.DictReader(io.StringIO(command(site, "export", *words))))


def test_replay_of_a_chiller_with_pressures_raises_the_gateways_alarm(logged, tmp_path):
    pytest.importorskip("pandas")
    from chillwatch_tools.cli import main as tools

    command(logged, "baseline", "refit", "--from", at(0))
    play(logged, FAULT_HOUR, HOURS)
    log, baseline = tmp_path / "log.csv", tmp_path / "baseline.json"
    command(logged, "export", "--from", at(FAULT_HOUR), "--out", log)
    command(logged, "baseline", "--out", baseline)
    result = CliRunner().invoke(tools, ["replay", str(log), "--baseline", str(baseline), "--json"])
    assert result.exit_code == 0, result.output
    replayed = [
        (e["time"], e["state"], e["fault"]) for e in map(json.loads, result.stdout.splitlines())
    ]
    assert replayed == [(e.time, e.state, e.fault) for e in read_alarms(logged.state)]
    assert replayed[0][1:] == ("raised", "low_condenser_flow")


def test_a_period_holds_its_start_and_not_its_end(logged):
    rows = exported(logged, "--from", at(1), "--until", at(2))
    assert (len(rows), rows[0]["time"]) == (12, at(1))
    assert 0 < float(rows[0]["evaporator_saturation_temp"]) < 10


def test_a_gauge_pressure_gives_no_temperature_without_an_altitude(site):
    play(site, 0, 1, edit=lambda tables: tables.replace('"kPa"', '"kPag"'))
    row = exported(site)[0]
    assert "evaporator_pressure" in row and "evaporator_saturation_temp" not in row


def test_a_gap_is_empty_with_its_reason_and_a_dropped_signal_keeps_its_column(site):
    site.simulate(moments(1))
    site.break_sensor()
    site.simulate(moments(1, start=1))
    site.config.write_text(site.config.read_text().replace("\noil_sump_temp", "\ndischarge_temp"))
    site.simulate(moments(1, start=2))
    rows = exported(site)
    assert [(row["power"], row["oil_sump_temp"], row["quality"]) for row in rows] == [
        ("150.0", "48.0", ""),
        ("150.0", "", "oil_sump_temp:sentinel"),
        ("150.0", "", "discharge_temp:sentinel"),
    ]
    site.device.registers[0] = SENTINEL
    site.simulate(moments(1, start=3))
    assert exported(site)[-1]["quality"] == "all:sentinel"
    assert "oil_sump_temp" not in exported(site, "--from", rows[2]["time"])[0]


def test_alarms_are_safe_in_a_spreadsheet(site):
    site.configure(chillers=2)
    site.break_sensor()
    site.simulate(moments(4))
    with closing(sqlite3.connect(site.state / "chillwatch.db")) as connection, connection:
        connection.execute("UPDATE alarms SET payload = json_set(payload, '$.message', '=1+1')")
    assert [row["chiller"] for row in exported(site, "--alarms")] == ["ch1", "ch2"]
    (row,) = exported(site, "ch2", "--alarms")
    assert (row["kind"], row["state"], row["message"]) == ("data", "raised", "'=1+1")


def test_several_chillers_make_one_table_or_a_file_each(site, tmp_path):
    site.configure(chillers=3)
    site.simulate(moments(2))
    assert [row["chiller"] for row in exported(site, "ch1", "ch3")] == ["ch1", "ch1", "ch3", "ch3"]
    command(site, "export", "--out", f"{tmp_path}/each/")
    assert len(list((tmp_path / "each").iterdir())) == 3
    assert (tmp_path / "each/ch2.csv").read_text() == command(site, "export", "ch2")


def test_days_and_the_service_log(site):
    write_plant(site.state, mixed_plant(), step=DAY // 2)
    days = exported(site, "hungry", "--days", "--from", "2026-05-01", "--until", "2026-05-31")
    assert (len(days), days[0]["date"]) == (31, "2026-05-01")
    assert (days[0]["excess_kwh"], days[0]["excess_cost"]) == ("240.0", "48.0")
    (entry,) = exported(site, "--service-log")
    assert (entry["text"], entry["by"]) == (f"'{HOSTILE}", "ann")
    assert float(entry["saving_percent"]) == pytest.approx(7.4, abs=0.5)
    assert "give one of" in command(site, "export", "--days", "--alarms", code=2)


def test_a_refused_export_overwrites_nothing(logged, tmp_path):
    earlier = tmp_path / "earlier.csv"
    earlier.write_text("kept")
    for out, options, words in [
        (earlier, ("--until", "2001-01-01"), "no samples"),
        (logged.config, (), "gateway's own file"),
        (logged.state / "chillwatch.db", (), "gateway's own file"),
    ]:
        before = out.read_bytes()
        assert words in command(logged, "export", "--out", out, *options, code=2)
        assert out.read_bytes() == before
