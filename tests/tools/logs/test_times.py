import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chillwatch.core.errors import InputError
from tests.support.trend_logs import read_stamps, rows_of, times_of, utc

BERLIN = 'zone = "Europe/Berlin"'


@pytest.mark.parametrize(
    "stamp",
    [
        "2025-03-14T13:05:00Z",
        "2025-03-14 18:35:00.000+0530",
        "2025-03-14T08:05-05:00",
        "2025/3/14 13:05",
        "14.03.2025 13.05",
        "3/14/25 1:05\u202fPM",
        "14-Mar-25 9:05:00 AM EDT",
        "Friday, March 14, 2025 1:05 p.m.",
        "14 Mar 2025 14:05 CET",
        "2025-03-14 14:05 GMT+1",
        "1741957500",
        "1741957500000",
        "45730.5451388889",
    ],
)
def test_spellings_of_one_moment(tmp_path, stamp):
    assert times_of(read_stamps(tmp_path, [stamp])) == [utc("2025-03-14 13:05")]


@given(
    st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1)),  # noqa: DTZ001
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%-m/%-d/%y", "%d.%m.%y", "%y-%m-%d", "%d-%b-%y"]),
    st.sampled_from(["%H:%M:%S", "%-I:%M:%S %p"]),
)
def test_a_month_of_stamps_reads_back(tmp_path_factory, start, day, clock):
    start = start.replace(microsecond=0, tzinfo=UTC)
    moments = [start + timedelta(hours=13 * n) for n in range(60)]
    log = read_stamps(tmp_path_factory.mktemp("log"), [f"{m:{day} {clock}}" for m in moments])
    assert times_of(log) == [moment.timestamp() for moment in moments]


def test_an_ambiguous_date_is_refused_with_formats_that_work(tmp_path):
    stamps = ["01/02/2025 01:00:00 PM", "02/02/2025 01:00:00 PM"]
    with pytest.raises(InputError, match=r"line 2: .* ambiguous") as refusal:
        read_stamps(tmp_path, stamps)
    settings = re.findall(r'format = "[^"]+"', str(refusal.value))
    firsts = [times_of(read_stamps(tmp_path, stamps, setting))[0] for setting in settings]
    assert firsts == [utc("2025-02-01 13:00"), utc("2025-01-02 13:00")]


@pytest.mark.parametrize(
    ("stamps", "setting", "message"),
    [
        (["14/03/25 10:00"], "", "ambiguous"),
        (["14/03/2025 10:00", "03/15/2025 10:00"], "", "write all dates one way"),
        (["03/14/2025 10:00"], 'format = "%d/%m/%Y %H:%M"', "does not fit format"),
        (["0", "10", "20"], "", "elapsed"),
        (["40000", "40010", "40020"], "", "elapsed"),
        (["10:00:00"], "", "not a date and time"),
        (["2025-03-14 10:00 CST"], BERLIN, "CST is not a time of zone Europe/Berlin"),
    ],
)
def test_doubtful_times_are_refused(tmp_path, stamps, setting, message):
    with pytest.raises(InputError, match=message):
        read_stamps(tmp_path, stamps, setting)


def test_any_other_spelling_is_read_by_its_format(tmp_path):
    log = read_stamps(tmp_path, ["202503141305"], f'format = "%Y%m%d%H%M"\n{BERLIN}')
    assert times_of(log) == [utc("2025-03-14 12:05")]
    assert log.zone == ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("start", ["2025-10-25 22:00", "2025-03-29 22:00"])
@pytest.mark.parametrize(("suffix", "setting"), [("", BERLIN), (" %Z", ""), ("%z", "")])
def test_daylight_saving_loses_no_row(tmp_path, minutes, direction, start, suffix, setting):
    times = [utc(start) + 60 * minutes * n for n in range(30)]
    local = [datetime.fromtimestamp(time, ZoneInfo("Europe/Berlin")) for time in times]
    log = read_stamps(tmp_path, [f"{at:%F %T{suffix}}" for at in local[::direction]], setting)
    assert times_of(log) == times
    assert [row[2] for row in rows_of(log)] == list(range(30))[::direction]
    assert not log.notes


@pytest.mark.parametrize("minutes", [15, 60])
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Chicago"])
def test_nor_does_it_in_a_log_with_no_zone(tmp_path, minutes, direction, zone):
    times = [utc("2025-10-20 00:00") + 60 * minutes * n for n in range(170 * 1440 // minutes)]
    local = [datetime.fromtimestamp(time, ZoneInfo(zone)) for time in times]
    log = read_stamps(tmp_path, [f"{at:%F %T}" for at in local[::direction]])
    summer = local[0].utcoffset().total_seconds()
    assert times_of(log) == [time + summer for time in times]
    assert "went back an hour" in log.notes[0]


def test_a_row_that_is_merely_repeated_is_no_clock_change(tmp_path):
    log = read_stamps(tmp_path, [f"2025-10-22 0{hour}:00" for hour in (0, 1, 2, 2, 3, 4)])
    assert times_of(log) == [utc(f"2025-10-22 0{hour}:00") for hour in range(5)]


def test_times_that_daylight_saving_makes_unknowable_are_counted(tmp_path):
    autumn = [f"2025-10-26 {clock}" for clock in ("02:30", "02:10", "02:40", "02:20", "04:00")]
    log = read_stamps(tmp_path, ["2025-03-30 02:30", *autumn], BERLIN)
    assert times_of(log) == [utc("2025-10-26 03:00")]
    assert "1 row with a time that daylight saving skips" in log.notes[0]
    assert "4 rows with a time that daylight saving repeats" in log.notes[1]


def test_an_abbreviation_of_several_zones_is_not_guessed(tmp_path):
    stamps = ["02-Jan-18 1:45:00 PM IST"]
    log = read_stamps(tmp_path, stamps)
    assert times_of(log) == [utc("2018-01-02 13:45")]
    assert "IST names no single zone" in log.notes[0]
    log = read_stamps(tmp_path, stamps, 'zone = "Asia/Kolkata"')
    assert times_of(log) == [utc("2018-01-02 08:15")]


def test_summer_and_winter_abbreviations_keep_their_distance(tmp_path):
    log = read_stamps(tmp_path, ["2025-11-02 01:30 CDT", "2025-11-02 01:30 CST"])
    assert times_of(log)[1] - times_of(log)[0] == 3600
