import re
import tomllib

import numpy as np
import pytest
from click.testing import CliRunner

from chillwatch.core.errors import InputError
from chillwatch.point_names import match_points
from chillwatch.signal_draft import MOST_EXTRAS
from chillwatch_tools.cli import main
from chillwatch_tools.logs import load_column_map, read_log


def draft(log, tmp_path):
    result = CliRunner().invoke(main, ["columns", str(log)])
    assert result.exit_code == 0, result.output
    path = tmp_path / "columns.toml"
    path.write_text(result.stdout, "utf-8")
    return path, result.stderr


def test_a_draft_with_units_reads_its_log(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text(
        'Plant report\nDate;Time;CHW Supply Temp (°F);CHWST Setpoint;"Motor ""A"" Power";Run Status'
        "\n;;;°F;kW;\n14.03.2025;10:00;41,0;44;300,5;On\n",
        "utf-8",
    )
    read = read_log(log, load_column_map(draft(log, tmp_path)[0]))
    assert read.signals == (
        "chilled_water_leaving_temp",
        "power",
        "running",
        "chilled_water_setpoint",
    )
    assert read.arrays()[1][0] == pytest.approx([5, 300.5, 1, 60 / 9])


@pytest.mark.parametrize("name", ["CHWST", "Evap Pressure (psi)"])
def test_a_unit_that_is_not_shown_is_left_to_the_user(tmp_path, name):
    log = tmp_path / "log.csv"
    log.write_text(f"Time,{name}\n2025-03-14 10:00,44\n")
    path, to_do = draft(log, tmp_path)
    assert "fill in the unit" in to_do
    with pytest.raises(InputError, match="needs a unit"):
        load_column_map(path)


def test_a_folder_of_points(tmp_path):
    folder = tmp_path / "points"
    folder.mkdir()
    for name in ("CH1_CHWRT_degC", "CH1 kW"):
        (folder / f"{name}.csv").write_text("Timestamp,Value\n2025-03-14 10:00,12\n")
    read = read_log(folder, load_column_map(draft(folder, tmp_path)[0]))
    assert read.signals == ("chilled_water_entering_temp", "power")


@pytest.mark.parametrize(
    ("log", "reference"),
    [
        ("field/19xr-export.xlsx", "field/columns-19xr.toml"),
        ("rp1043/Excess oil/eo14.xls", "rp1043/columns-full.toml"),
    ],
)
def test_real_headers_give_the_known_columns(real_data, tmp_path, log, reference):
    drafted, known = (
        {name: entry["column"] for name, entry in tomllib.loads(p.read_text())["signals"].items()}
        for p in (draft(real_data / log, tmp_path)[0], real_data / reference)
    )
    named = [name for name in drafted if not name.startswith("extra_")]
    assert drafted.items() >= known.items() and len(named) <= len(known) + 1


@pytest.mark.parametrize(
    ("names", "signals"),
    [
        ("Tei,Teo", ["chilled_water_entering_temp", "chilled_water_leaving_temp"]),
        ("Fevap,Cond Water GPM", ["chilled_water_flow", "condenser_water_flow"]),
        ("OAT,CHW Setpoint,Fan Speed", ["outdoor_air_temp", "chilled_water_setpoint", "fan_speed"]),
        ("Ckt1 LP,Ckt2 Discharge Press", ["1.evaporator_pressure", "2.condenser_pressure"]),
        ("Comp 1 Discharge Temp,KWperTon,Tower Fan Speed", ["discharge_temp"]),
    ],
)
def test_names_that_are_known(names, signals):
    assert list(match_points(names.split(","))) == signals


@pytest.mark.parametrize(
    ("log", "rows", "signals"),
    [
        ("long-format.csv", 4, 7),
        ("point-legend.csv", 12, 7),
        ("multi-row-header.csv", 12, 7),
        ("change-of-value", 24, 8),
        ("two-compressors.csv", 24, 7),
        ("water-only.csv", 24, 5),
        ("air-cooled-two-circuit.csv", 24, 10),
    ],
)
def test_exports_are_read_whole_through_their_drafts(real_data, tmp_path, log, rows, signals):
    path, to_do = draft(real_data / "exports" / log, tmp_path)
    text = re.sub(r'unit = "" }  # (\w+).*', r'unit = "\1" }', path.read_text())
    path.write_text(text.replace("# refrigerant", "refrigerant"))
    values = read_log(real_data / "exports" / log, load_column_map(path)).arrays()[1]
    assert values.shape == (rows, signals) and not np.isnan(values).any()
    assert "several chillers" not in to_do


def test_escape_bytes_never_reach_the_terminal(tmp_path):
    folder = tmp_path / "points"
    folder.mkdir()
    evil = "\x1b[2J\x9b1m\x07"
    rows = f"2025-03-14 10:00,1,2\n2025-03-14 10:01,{evil},2\n"
    (folder / f"a{evil}.csv").write_text(f"Time,Power{evil} (kW),B{evil}\n{rows}", "utf-8")
    wrong = tmp_path / "wrong.toml"
    wrong.write_text('[time]\ncolumn = "Time"\n[signals]\npower = { column = "x", unit = "kW" }')
    drafted = draft(folder, tmp_path)[0]
    for command, options, code in (
        ("columns", [], 0),
        ("replay", ["--columns", str(drafted)], 0),
        ("replay", ["--columns", str(wrong)], 2),
    ):
        result = CliRunner().invoke(main, [command, str(folder), *options], color=True)
        assert result.exit_code == code and "[2J" in result.output
        assert result.output.replace("\n", "").isprintable()


def extras_of(path):
    signals = tomllib.loads(path.read_text("utf-8"))["signals"]
    return {name: entry for name, entry in signals.items() if name.startswith("extra_")}


def test_other_numeric_columns_become_extra_points_that_replay(tmp_path):
    log, long = tmp_path / "log.csv", "Winding " * 20
    log.write_text(
        "Time,Power (kW),Thrust Brg (°F),Thrust-Brg [°C],Öldruck,轴承,Twice,Twice,Mode,Empty,"
        f"Row ID,Chiller,Cond Approach,kW/Ton,{long}\n"
        + "".join(
            f"2025-03-14 10:0{n},90,12{n},5{n},3,4,5,6,Auto,,{n},1,1.{n},0.6,7\n" for n in range(5)
        ),
        "utf-8",
    )
    path, to_do = draft(log, tmp_path)
    assert extras_of(path) == {
        "extra_thrust_brg": {"column": "Thrust Brg (°F)", "unit": "degF"},
        "extra_thrust_brg_2": {"column": "Thrust-Brg [°C]", "unit": "degC"},
        "extra_oldruck": {"column": "Öldruck"},
        "extra_point": {"column": "轴承"},
        "extra" + "_winding" * 6: {"column": long.strip()},
    }
    assert "extra_oldruck" in to_do and '"Cond Approach"' in path.read_text("utf-8")
    assert read_log(log, load_column_map(path)).arrays()[1][1].tolist() == [90, 121, 51, 3, 4, 7]
    assert CliRunner().invoke(main, ["replay", str(log), "--columns", str(path)]).exit_code == 0


def test_of_very_many_columns_those_that_move_are_drafted_first(tmp_path):
    log, names = tmp_path / "log.csv", ",".join(f"AI {number}" for number in range(100))
    rows = (f"2025-03-14 10:0{n},90,{'1,' * 99}{n}\n" for n in range(3))
    log.write_text(f"Time,Power (kW),{names}\n{''.join(rows)}")
    extras = extras_of(draft(log, tmp_path)[0])
    assert len(extras) == MOST_EXTRAS and "extra_ai_99" in extras


def test_a_long_tables_numeric_points_become_extra_points(tmp_path):
    log, points = tmp_path / "log.csv", {"Power (kW)": 90, "Bearing": 55, "Mode": "Auto"}
    rows = (f"2025-03-14 10:0{n},{point},{v}\n" for n in range(3) for point, v in points.items())
    log.write_text(f"Time,Point,Value\n{''.join(rows)}")
    read = read_log(log, load_column_map(draft(log, tmp_path)[0]))
    assert (read.signals, read.arrays()[1][0].tolist()) == (("power", "extra_bearing"), [90, 55])
