"""Long tables, points logged on change, tables of several chillers, and headers of several rows."""

import random
import tracemalloc
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from chillwatch.core.errors import InputError
from chillwatch_tools.logs import delimited, read_log
from tests.support.trend_logs import SIGNALS, column_map, read_text, rows_of, times_of, utc
from tests.tools.logs.test_folder import read_folder

ELAPSED = 'elapsed = "s"'
RUNNING = SIGNALS + 'running = { column = "Run" }'
HOUR, DAY = 3600, 86_400
READINGS = [(t, p, t + n) for t in range(0, 18_000, 60) for n, p in enumerate(("CHWST", "Power"))]
EXPECTED = [(t, t, t + 1) for t in range(0, 18_000, 60)]


def long_table(readings, header="Time,Point,Value", row="{0},{1},{2}"):
    return "\n".join([header, *(row.format(*reading) for reading in readings), ""])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Time,Point,Value", "{0},{1},{2}"),
        ("Reading;Quality;Tag Id;Tag;Time", "{2},0;Good;7;{1};{0}"),
        ("Site,Device,What,Time,Number,Status", "Mill,{1} meter,{1},{0},{2},192"),
    ],
)
@pytest.mark.parametrize("order", ["time", "point", "none"])
def test_a_long_table_needs_only_a_wide_ones_map(tmp_path, header, row, order):
    readings = [(t, "Alarm text", 0) for t in range(300)] + READINGS
    if order == "point":
        readings.sort(key=lambda reading: reading[1])
    elif order == "none":
        random.Random(1).shuffle(readings)
    assert rows_of(read_text(tmp_path, long_table(readings, header, row), time=ELAPSED)) == EXPECTED


@pytest.mark.parametrize(("good", "bad"), [("Good", "Bad"), ("192", "0"), ("no fault", "{down}")])
def test_a_value_of_bad_quality_is_missing(tmp_path, good, bad):
    marked = [(*r, bad if r[:2] == (60, "Power") else good) for r in READINGS]
    text = long_table(marked, "Time,Point,Value,Quality", "{0},{1},{2},{3}")
    log = read_text(tmp_path, text, time=ELAPSED)
    assert rows_of(log) == [EXPECTED[0], (60, 60, "missing"), *EXPECTED[2:]]
    assert "1 row whose quality is marked as bad" in log.notes[0]


def test_long_tables_of_successive_periods_are_joined(tmp_path):
    files = {"may": long_table(READINGS[:100]), "june": long_table(READINGS[100:])}
    assert rows_of(read_folder(tmp_path, files)) == EXPECTED


def test_a_point_that_a_long_table_lacks_is_named(tmp_path):
    with pytest.raises(InputError, match="no point 'Power'; did you mean 'Power2'"):
        read_text(tmp_path, long_table(READINGS).replace("Power", "Power2"), time=ELAPSED)


def test_each_point_of_a_long_table_passes_through_autumn_by_itself(tmp_path):
    times = [utc("2025-10-25 23:00") + 600 * n for n in range(30)]
    clock = [f"{datetime.fromtimestamp(t, ZoneInfo('Europe/Berlin')):%F %T}" for t in times]
    text = long_table((at, point, n) for point in ("CHWST", "Power") for n, at in enumerate(clock))
    assert times_of(read_text(tmp_path, text, time='zone = "Europe/Berlin"')) == times


def test_memory_does_not_grow_with_a_long_table(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 200_000)
    monkeypatch.setattr("chillwatch_tools.logs.spill._BYTES_IN_MEMORY", 1)
    columns, path, peaks = column_map(tmp_path, ELAPSED), tmp_path / "log.csv", []
    for count in (20_000, 50_000):
        path.write_text(
            long_table((n * 10, p, 1) for p in ("CHWST", "Power") for n in range(count))
        )
        tracemalloc.start()
        assert len(read_log(path, columns)) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def regular(point, start, end):
    return [(t, point, 5 + t % 7) for t in range(start, end, 900)]


def read_changes(tmp_path, readings, form, signals=RUNNING):
    text = long_table(readings)
    if form == "wide":
        names = {"CHWST": "{},,", "Power": ",{},", "Run": ",,{}"}
        rows = (f"{t},{names[point].format(value)}\n" for t, point, value in sorted(readings))
        text = "Time,CHWST,Power,Run\n" + "".join(rows)
    return read_text(tmp_path, text, time=ELAPSED, signals=signals).arrays()


@pytest.mark.parametrize("form", ["long", "wide"])
def test_a_state_holds_until_it_changes_and_makes_no_rows_in_an_outage(tmp_path, form):
    water = regular("CHWST", 900, 10 * DAY) + regular("CHWST", 12 * DAY, 30 * DAY)
    power = [(t, "Power", value) for t, _, value in water]
    run = [(7, "Run", 1), (11 * DAY, "Run", 1), (20 * DAY + 100, "Run", 0)]
    times, values = read_changes(tmp_path, water + power + run, form)
    assert times.tolist() == [t for t, _, _ in water]
    np.testing.assert_array_equal(values[:, 2], times <= 20 * DAY)


@pytest.mark.parametrize("form", ["long", "wide"])
@pytest.mark.parametrize("last", [0, 300])
def test_a_silent_measurement_goes_missing_unless_it_says_stopped(tmp_path, form, last):
    changes = np.cumsum(np.random.default_rng(1).integers(60, 2 * HOUR, 50)).tolist()
    power = [(t, "Power", 100 + n) for n, t in enumerate([0, *changes[:-1]])]
    readings = [*regular("CHWST", 0, 9 * DAY), *power, (changes[-1], "Power", last)]
    times, values = read_changes(tmp_path, readings, form, SIGNALS)
    alive = times < changes[-1]
    held = 100 + np.searchsorted(changes, times[alive], side="right")
    np.testing.assert_array_equal(values[alive, 1], held)
    np.testing.assert_array_equal(values[times > changes[-1] + DAY, 1], np.nan if last else 0)


@pytest.mark.parametrize(("setting", "is_held"), [("", False), (", on_change = true", True)])
def test_a_point_logged_at_intervals_is_not_held_when_it_dies(tmp_path, setting, is_held):
    run = [(t, "Run", 1) for t in range(0, DAY, 900)]
    readings = regular("CHWST", 0, 2 * DAY) + regular("Power", 0, DAY) + run
    signals = RUNNING.replace('"Run"', f'"Run"{setting}')
    times, values = read_changes(tmp_path, readings, "long", signals)
    assert np.isnan(values[times >= DAY, 1]).all()
    np.testing.assert_array_equal(values[times >= DAY, 2], 1 if is_held else np.nan)


@pytest.mark.parametrize("on_change", [False, True])
def test_blanks_on_the_beat_are_held_only_where_nothing_changed(tmp_path, on_change):
    rng, times = np.random.default_rng(1), np.arange(0, 9 * DAY, 900)
    power = (200 + rng.normal(0, 3, len(times))).round(0 if on_change else 3)
    blank = np.diff(power, prepend=0) == 0 if on_change else rng.random(len(times)) < 0.1
    cells = np.where(blank, "", power.astype(str))
    rows = "".join(f"{t},6,{kw}\n" for t, kw in zip(times, cells, strict=True))
    read = read_text(tmp_path, f"Time,CHWST,Power\n{rows}", time=ELAPSED).arrays()[1][:, 1]
    np.testing.assert_array_equal(read, power if on_change else np.where(blank, np.nan, power))


def two_chillers(header, row, shift=0, span=range(0, 5 * DAY, 900)):
    north = [(t, "North", 1) for t in range(0, 5 * DAY, 900)]
    return long_table(north + [(t + shift, "South", 2) for t in span], header, row)


TOLD_APART = {
    "wide": two_chillers("Time,Chiller,CHWST,Power", "{0},{1},6,{2}"),
    "at other times": two_chillers("Time,Chiller,CHWST,Power", "{0},{1},6,{2}", shift=5),
    "long": two_chillers("Time,Chiller,Point,Value", "{0},{1},CHWST,6\n{0},{1},Power,{2}"),
}
UNTOLD = {
    "wide": two_chillers("Time,CHWST,Power", "{0},6,{2}"),
    "by a column of any name": two_chillers("Time,Side,CHWST,Power", "{0},{1},6,{2}"),
    "for three hours": two_chillers("Time,CHWST,Power", "{0},6,{2}", span=range(0, 3 * HOUR, 900)),
    "hourly": two_chillers("Time,CHWST,Power", "{0},6,{2}", span=range(0, DAY, HOUR)),
    "long": two_chillers("Time,Point,Value", "{0},CHWST,6\n{0},Power,{2}"),
}


@pytest.mark.parametrize("text", TOLD_APART.values(), ids=TOLD_APART)
def test_two_chillers_are_refused_until_the_map_picks_one(tmp_path, text):
    with pytest.raises(InputError, match=r"several chillers \(North, South\)") as refusal:
        read_text(tmp_path, text, time=ELAPSED)
    advice = str(refusal.value).split("as in ")[1]
    for name, power in (("North", 1), ("south", 2)):
        log = read_text(tmp_path, text, time=ELAPSED, top=advice.replace("North", name))
        assert log.arrays()[1].tolist() == [[6, power]] * 480
    with pytest.raises(InputError, match=r"no row has 'Sout'.*did you mean 'South'"):
        read_text(tmp_path, text, time=ELAPSED, top='where = { Chiller = "Sout" }')


@pytest.mark.parametrize("text", UNTOLD.values(), ids=UNTOLD)
def test_repeated_times_that_disagree_are_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"different values .* two chillers"):
        read_text(tmp_path, text, time=ELAPSED)
    assert len(read_text(tmp_path, text, time=f'{ELAPSED}\nrepeats = "first"')) == 480


def test_the_hour_that_autumn_repeats_is_no_second_chiller(tmp_path):
    text = two_chillers("Time,CHWST,Power", "{0},6,{2}", span=range(HOUR, 2 * HOUR, 900))
    assert "4 had other values" in read_text(tmp_path, text, time=ELAPSED).notes[0]


def test_a_column_called_chiller_may_hold_its_state(tmp_path):
    text = "Time,Chiller,Unit kW,CHWST,Power\n0,On,88,1,2\n60,Off,89,3,4\n"
    assert len(read_text(tmp_path, text, time=ELAPSED)) == 2


@pytest.mark.parametrize(
    "header",
    [
        "Time,Col2,Col3\nLabel,CHWST,Power\nUnit,degC,kW",
        "P1:,CHWST,15 minutes\nP2:,Power,15 minutes\n\nTime,P1,P2",
    ],
)
def test_a_legend_or_a_later_header_row_names_the_columns(tmp_path, header):
    log = read_text(tmp_path, f"{header}\n2025-03-14 10:00,6,7\n2025-03-14 10:01,8,9\n")
    assert log.arrays()[1].tolist() == [[6, 7], [8, 9]]
