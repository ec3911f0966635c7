import pickle
import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chillwatch.core.errors import InputError
from chillwatch_tools.logs import delimited, read_log
from tests.support.trend_logs import SIGNALS, assert_same, column_map, read_text, rows_of, utc

HEADER = "Time,CHWST,Power\n"
ROWS = [
    "2025-03-14 10:00:00,6.5,1200.5\n",
    "2025-03-14 10:01:00,-0.25,300\n",
    "2025-03-14 10:02:00,7,0\n",
]
BODY = "".join(ROWS)
CLEAN = HEADER + BODY
START = utc("2025-03-14 10:00")
EXPECTED = [(START, 6.5, 1200.5), (START + 60, -0.25, 300), (START + 120, 7, 0)]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAME_LOG = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "byte-order mark": '\ufeff"Time"' + CLEAN[4:],
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "titles": f"sep=,\nPlant; north\nTime,every minute\n\n{CLEAN}",
    "header over two rows": f",CHWST,Power\nTime,Value,Value\n{BODY}",
    "unit row": f"{HEADER},°C,kW\n{BODY}",
    "units in names": f"Time,CHWST (°C),Power [kW]\n{BODY}",
    "units in cells": CLEAN.replace("6.5", "6.5 °C {ok}").replace(",300", ",300kW"),
    "footer": f"{CLEAN}\nTotal,13.25,1500.5\nMade by a, b, c, d and e\n,,\n",
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "letter case": CLEAN.lower(),
    "typographic minus": CLEAN.replace("-0.25", "\u22120.25"),
    "newest first": HEADER + "".join(ROWS[::-1]),
    "repeated rows": CLEAN + BODY,
    "joined exports": HEADER + ROWS[0] + HEADER + ROWS[1] + ROWS[2],
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "separate date and time": "Date," + CLEAN.replace(" ", ","),
    "a remark over two lines": f'Time,CHWST,Power,Note\n{BODY[:30]},"a\nb"{BODY[30:]}',
}


@pytest.mark.parametrize("text", SAME_LOG.values(), ids=SAME_LOG)
def test_files_as_people_save_them_give_the_clean_result(tmp_path, text):
    assert rows_of(read_text(tmp_path, text)) == EXPECTED


REFUSED = {
    "the file is empty": "",
    "no rows with a time": HEADER,
    "line 1: no column 'CHWST'; did you mean 'CHWS T1'": CLEAN.replace("CHWST", "CHWS T1"),
    "columns 2 and 3 are both named 'CHWST'": "Time,CHWST,CHWST,Power\n",
    "line 2: more cells than the header": CLEAN.replace("1200", "1,200"),
    "line 3: a quotation mark is not closed": CLEAN.replace("-0.25", '"-0.25'),
    "line 2: '1,200' is ambiguous": f'{HEADER}2025-03-14 10:00,6,"1,200"\n',
    "line 2: '1.200' is ambiguous": "Time;CHWST;Power\n2025-03-14 10:00;6;1.200\n",
    "line 3, column 'CHWST': '-0,25' does not use": CLEAN.replace("-0.25", '"-0,25"'),
    "'44 °F' is not in degC": CLEAN.replace("6.5", "44 °F"),
    "line 5: a second header": f"{CLEAN}Time,Power,CHWST\n{BODY}",
    "'warm' is not a number": f"{HEADER}2025-03-14 10:00,warm,1\n",
    "no times of day": HEADER + "2025-03-14,1,2\n" * 5,
    "not UTF-8 text": CLEAN.encode("utf-16"),
    "a line passes the limit": "x" * 2_000_000,
}


@pytest.mark.parametrize(("message", "text"), REFUSED.items(), ids=REFUSED)
def test_bad_files_are_refused_with_place_and_cause(tmp_path, message, text):
    with pytest.raises(InputError, match=rf"log\.csv: .*{message}"):
        read_text(tmp_path, text)


def test_the_map_settles_encoding_and_decimal_mark(tmp_path):
    text = "Time;CHWST °C;Power\n2025-03-14 10:00;6;1.200\n".encode("cp1252")
    log = read_text(tmp_path, text, top='encoding = "cp1252"\ndecimal = ","')
    assert rows_of(log) == [(START, 6, 1200)]


def test_a_temperature_is_never_in_the_thousands(tmp_path):
    log = read_text(tmp_path, "Time;CHWST;Power\n2025-03-14 10:00;6,125;1,200\n")
    assert rows_of(log) == [(START, 6.125, 1.2)]


@pytest.mark.parametrize("cell", ["", "No Data", "#N/A", "inf", "about 6", "6.5 {down}", "6\x005"])
def test_a_cell_without_a_number_is_missing(tmp_path, cell):
    log = read_text(tmp_path, CLEAN.replace("6.5", cell))
    assert rows_of(log) == [(START, "missing", 1200.5), *EXPECTED[1:]]


def test_a_number_cut_short_by_the_end_of_the_file_is_missing(tmp_path):
    log = read_text(tmp_path, CLEAN + "2025-03-14 10:03:00,1")
    assert rows_of(log)[-1] == (START + 180, "missing", "missing")


def test_everything_left_out_is_counted(tmp_path):
    extra = ",1,2\n2025-0#14,1,2\n2025-02-30 10:00,1,2\n2025-03-14 10:02:00,8,Tripped\nEnd\n"
    log = read_text(tmp_path, CLEAN + extra)
    assert rows_of(log) == EXPECTED
    for part in (
        "1 row with values but no time (first at line 5)",
        "1 row with an unreadable time (first at line 6: '2025-0#14')",
        "1 row with a date that is on no calendar",
        "merged 1 row with a repeated time; 1 had other values",
        "1 cell of text read as missing (first at line 8: 'Tripped')",
        "1 row of text",
    ):
        assert part in "\n".join(log.notes)


def test_rows_of_one_time_fill_each_others_blanks(tmp_path):
    log = read_text(tmp_path, f"{HEADER}2025-03-14 10:00,,5\n2025-03-14 10:00,6,7\n")
    assert rows_of(log) == [(START, 6, 5)]


def test_units_are_converted_and_dirt_passes(tmp_path):
    signals = """
        subcooling = { column = "A", unit = "degF" }
        suction_temp = { column = "A", unit = "degF" }
        power = { column = "B", unit = "W" }
        running = { column = "C" }
    """
    text = "Time,A,B,C\n0,41,4e13,On\n1.5,41,1,OFF\n2,41,1,true\n"
    log = read_text(tmp_path, text, time='elapsed = "min"', signals=signals)
    times, values = log.arrays()
    assert log.signals == ("subcooling", "suction_temp", "power", "running")
    assert times.tolist() == [0, 90, 120]
    assert values[0] == pytest.approx([41 / 1.8, 5, 4e10, 1])
    assert values[:, 3].tolist() == [1, 0, 1]


def test_a_header_unit_that_contradicts_the_map_is_pointed_out(tmp_path):
    assert "marked degF" in read_text(tmp_path, CLEAN.replace("CHWST", "CHWST (°F)")).notes[0]


def test_an_export_needs_no_map_and_keeps_its_outages(tmp_path):
    path = tmp_path / "export.csv"
    path.write_text("time,power,subcooling\n2025-03-14T10:00:00Z,5,2\n2025-03-14T10:00:10.5Z,,\n")
    log = read_log(path, None)
    assert log.signals == ("power", "subcooling")
    assert rows_of(log) == [(START, 5, 2), (START + 10.5, "missing", "missing")]
    path.write_text("time,chiller,power\n2025-03-14T10:00:00Z,a,5\n2025-03-14T10:00:01Z,b,6\n")
    with pytest.raises(InputError, match="several chillers"):
        read_log(path, None)
    path.write_text(CLEAN)
    with pytest.raises(InputError, match="needs a column map"):
        read_log(path, None)


def test_between_is_half_open_and_logs_survive_pickling(tmp_path):
    log = read_text(tmp_path, CLEAN)
    assert rows_of(log.between(START + 60, START + 120)) == EXPECTED[1:2]
    assert rows_of(log.between(START + 1, None).between(0, None)) == EXPECTED[1:]
    assert log.between(START + 100, START).arrays()[1].shape == (0, 2)
    assert_same(pickle.loads(pickle.dumps(log)), log)


@pytest.mark.parametrize("order", ["newest first", "shuffled"])
def test_long_logs_are_sorted_across_blocks(tmp_path, monkeypatch, order):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 100_000)
    counts = list(range(40_000))[::-1]
    if order == "shuffled":
        random.Random(1).shuffle(counts)
    text = HEADER + "".join(f"{n * 60},0.5,{n}\n" for n in counts + counts[:10]) + "?,1,2\n"
    log = read_text(tmp_path, text, time='elapsed = "s"')
    times, values = log.arrays()
    np.testing.assert_array_equal(times, np.arange(40_000) * 60)
    np.testing.assert_array_equal(values[:, 1], np.arange(40_000))
    assert "line 40012" in log.notes[0]


def test_memory_does_not_grow_with_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 200_000)
    monkeypatch.setattr("chillwatch_tools.logs.spill._BYTES_IN_MEMORY", 1)
    columns, path, peaks = column_map(tmp_path, 'elapsed = "s"'), tmp_path / "log.csv", []
    for count in (50_000, 250_000):
        path.write_text(HEADER + "".join(f"{n}0,6.5,1\n" for n in range(count, 0, -1)))
        tracemalloc.start()
        assert len(read_log(path, columns)) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.text(',;"\n\0 .-:/9Té', max_size=3))))
def test_damaged_files_are_read_or_refused_but_never_crash(tmp_path_factory, edits):
    text = CLEAN
    for at, insert in edits:
        text = text[:at] + insert + text[at + 1 :]
    try:
        times = read_text(tmp_path_factory.mktemp("log"), text).arrays()[0]
    except InputError as error:
        assert "log.csv" in str(error)
    else:
        assert (np.diff(times) > 0).all() and np.isfinite(times).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"top": 'refrigerant = "R-134a"'},
        {"signals": SIGNALS + 'refrigerant = "R-134a"'},
        {"signals": 'evaporator_pressure = {column="P", unit="psig", refrigerant="R-134a"}'},
    ],
)
def test_the_refrigerant_may_stand_in_several_places(tmp_path, settings):
    columns = column_map(tmp_path, **settings)
    assert columns.refrigerant == "R-134a"
    assert "refrigerant" not in columns.machine.signals


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"time": 'zone = "Europe/Berln"'}, "did you mean 'Europe/Berlin'"),
        ({"time": 'elapsed = "weeks"'}, "not a unit of time"),
        ({"time": 'format = "dd/mm/yyyy"'}, "no % codes"),
        ({"time": 'format = "%Q"'}, "format"),
        ({"top": 'encoding = "hex"'}, "unknown text encoding"),
        ({"top": 'refrigerant = "R-0"'}, "R-0"),
        ({"signals": ""}, "at least one signal"),
        ({"top": "price_per_kwh = -1"}, "above 0"),
        ({"signals": 'power = { column = ["P", "P"], unit = "kW" }'}, "listed twice"),
        ({"signals": 'power = "kW"'}, "write it as"),
        ({"signals": SIGNALS + 'sheet = "Data"'}, "move it above"),
        ({"signals": 'powr = { column = "P", unit = "kW" }'}, "did you mean 'power'"),
        ({"signals": 'power = { column = "P" }'}, "needs a unit"),
        ({"signals": 'power = { column = "P", units = "kW" }'}, "unknown key 'units'"),
    ],
)
def test_mistakes_in_the_map_are_named(tmp_path, settings, message):
    with pytest.raises(InputError, match=rf"columns\.toml: .*{message}"):
        column_map(tmp_path, **settings)


def test_the_map_describes_the_machine_its_circuits_and_sums(tmp_path):
    signals = """
        power = { column = ["A", "B"], unit = "kW", scale = 0.1 }
        extra_valve = { column = "A", unit = "turns" }
        [circuits.left]
        evaporator_pressure = { column = "B", unit = "kPag" }
    """
    top = 'refrigerant = "R-123"\naltitude = 1600\nprice_per_kwh = 0.2\ncurrency = "EUR"'
    text = "Time,A,B\n0,10,20\n60,,20\n120,10,20\n"
    log = read_text(tmp_path, text, time='elapsed = "s"', top=top, signals=signals)
    assert log.signals == ("power", "extra_valve", "left.evaporator_pressure")
    assert log.arrays()[1][0] == pytest.approx([3, 10, 103.5], abs=0.05)
    assert (log.machine.circuits, log.machine.units[0]) == (("left",), ("power", "kW"))
    assert (log.tariff.price_per_kwh, log.tariff.currency) == (0.2, "EUR")
    assert rows_of(log)[1][1] == "missing"


def test_an_export_with_circuits_and_extra_points_needs_no_map(tmp_path):
    path = tmp_path / "export.csv"
    path.write_text("time,A.motor_current,extra_x,quality\n2025-03-14T10:00:00Z,5,2,power:failed\n")
    log = read_log(path, None)
    assert (log.signals, log.machine.units) == (("A.motor_current", "extra_x"), ())
    assert rows_of(log) == [(START, 5, 2)]
