import numpy as np
import pytest

from chillwatch.core.errors import InputError
from chillwatch_tools.logs import read_log
from tests.support.trend_logs import column_map, read_text, rows_of

BY_FILE = """
chilled_water_leaving_temp = { file = "a.csv", column = "Value", unit = "degC" }
power = { file = "b*", column = "Value", unit = "kW" }
"""


def point(times, column="Value", title=""):
    """A point whose value is its own time."""
    return f"{title}Time,{column},Status\n" + "".join(f"{time},{time},ok\n" for time in times)


def read_folder(tmp_path, files, **settings):
    folder = tmp_path / "points"
    folder.mkdir()
    for name, text in files.items():
        (folder / f"{name}.csv").write_text(text)
    return read_log(folder, column_map(tmp_path, 'elapsed = "s"', **settings))


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        ({"a": point([0, 60], "CHWST"), "b": point([0, 60], "Power"), "notes": "Hello"}, {}),
        ({"chwst": point([0, 60]), "Power (kW)": point([60, 0])}, {}),
        ({"a": point([0, 60], title="Point,CHWST\n"), "Power": point([0, 60])}, {}),
        ({"a": point([0, 60]), "b1": point([0]), "b2": point([60])}, {"signals": BY_FILE}),
        ({"may": "Time,CHWST,Power\n0,0,0\n", "june": "Time,Power,CHWST\n60,60,60\n"}, {}),
    ],
    ids=["by column", "by file name", "by title", "by the map", "by period"],
)
def test_points_are_found(tmp_path, files, settings):
    assert rows_of(read_folder(tmp_path, files, **settings)) == [(0, 0, 0), (60, 60, 60)]


def test_unaligned_points_share_rows_and_gaps_stay_gaps(tmp_path):
    files = {"CHWST": point([0, 60, 120, 180, 300, 360]), "Power": point([7, 67, 187, 247, 307])}
    assert rows_of(read_folder(tmp_path, files)) == [
        (0, 0, 7),
        (60, 60, 67),
        (120, 120, "missing"),
        (180, 180, 187),
        (247, "missing", 247),
        (300, 300, 307),
        (360, 360, "missing"),
    ]


@pytest.mark.parametrize(("interval", "oldest"), [(600, 660), (86_400, 1800)])
def test_a_slower_point_is_held_but_never_for_long(tmp_path, interval, oldest):
    files = {"CHWST": point(range(0, 2_400_000, 60)), "Power": point(range(0, 2_000_000, interval))}
    times, values = read_folder(tmp_path, files).arrays()
    np.testing.assert_array_equal(values[:, 0], np.arange(0, 2_400_000, 60))
    age = times - values[:, 1]
    assert (np.nanmin(age), np.nanmax(age)) == (0, oldest)


def test_one_file_with_a_row_for_each_point_is_aligned_too(tmp_path):
    text = "Time,CHWST,Power\n0,1,\n2,,10\n60,2,\n62,,20\n"
    assert rows_of(read_text(tmp_path, text, time='elapsed = "s"')) == [(0, 1, 10), (60, 2, 20)]


def test_a_missing_point_lists_the_nearest(tmp_path):
    with pytest.raises(InputError, match="'CHWST'; did you mean 'CHWST1'"):
        read_folder(tmp_path, {"CHWST1": point([0]), "Power": point([0])})


def test_two_chillers_in_one_folder_are_not_mixed(tmp_path):
    files = {"ch1": "Time,CHWST,Power\n0,1,2\n9,1,2\n", "ch2": "Time,CHWST,Power\n0,3,4\n9,3,4\n"}
    with pytest.raises(InputError, match="give different values"):
        read_folder(tmp_path, files)


def test_a_repeated_hour_that_one_file_shows_holds_for_the_others(tmp_path):
    folder = tmp_path / "months"
    folder.mkdir()
    nights = {"a": ("27", (0, 1, 2)), "b": ("26", (0, 1, 2, 2, 3, 4))}
    for name, (day, hours) in nights.items():
        rows = (f"2025-10-{day} 0{hour}:00,{n},{n}\n" for n, hour in enumerate(hours))
        (folder / f"{name}.csv").write_text("Time,CHWST,Power\n" + "".join(rows))
    times = np.array([row[0] for row in rows_of(read_log(folder, column_map(tmp_path, "")))])
    assert ((times - times[0]) / 3600).tolist() == [0, 1, 2, 3, 4, 5, 25, 26, 27]
