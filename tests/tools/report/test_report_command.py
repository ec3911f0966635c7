"""Whole reports, from simulated logs and from a real daemon's database."""

import json
import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from chillwatch.core.alarms.actions import Acknowledge
from chillwatch.store.reader import read_alarms
from chillwatch.store.requests import Request, submit
from chillwatch_tools.simulate import Scenario, Server
from tests.support.gateway import moments
from tests.support.operated import command
from tests.support.plant import HOSTILE
from tests.support.report import Page, chromium, evaluate, tools
from tests.support.simulated import DAY, HOUR, baseline

HEALTHY = Scenario(interval=600)
FAULTY = replace(HEALTHY, fault="non_condensables", severity=50, onset=2 * DAY)
SEVERITY = re.compile(r"How bad \d+ of 100")


def log_of(folder, scenario, days=4, edit=None):
    """The arguments for a simulated log. `edit` takes the hour and the row's cells."""
    log = folder / "log.csv"
    columns = scenario.write_log(log, days * DAY)
    if edit:
        header, *rows = (line.split(",") for line in log.read_text().splitlines())
        edited = (edit(n * scenario.interval / HOUR, row) for n, row in enumerate(rows))
        log.write_text("\n".join(",".join(row) for row in (header, *edited) if row))
    (folder / "baseline.json").write_bytes(baseline(sensors=scenario.sensors).encode())
    return log, "--columns", columns, "--baseline", folder / "baseline.json"


def test_a_fault_is_told_first_with_the_alarms_of_replay(tmp_path):
    log = log_of(tmp_path, FAULTY)
    page = Page(tmp_path, *log)
    order = [
        "verdict",
        "states",
        "energy",
        "findings",
        "alarms",
        "symptoms",
        "reach",
        "quality",
        "details",
    ]
    assert re.findall(r'<section id="(\w+)"', page.html) == order
    assert page.tone == "fault"
    for words in ("point to non-condensables", "purge unit", "Almost certain", "kWh a week"):
        assert words in page.text("verdict")
    raised = json.loads(tools("replay", *log, "--json").stdout.splitlines()[0])
    assert f"3 Jul 2026, {raised['time'][11:16]} Non-condensables active" in page.text("alarms")
    assert "Subcooling K high" in page.text("symptoms")
    assert str(tmp_path) not in page.html


def test_a_period_has_its_own_verdict_and_keeps_an_alarm_raised_before_it(tmp_path):
    log = log_of(tmp_path, FAULTY)
    before = Page(tmp_path, *log, "--until", "2026-07-02")
    assert (before.tone, "No alarm stood" in before.text("alarms")) == ("healthy", True)
    after = Page(tmp_path, *log, "--from", "2026-07-04")
    assert "has stood since 3 Jul 2026" in after.text("verdict")
    assert "144 samples" in after.text("quality")


def test_us_units_reach_every_figure(tmp_path):
    log = log_of(tmp_path, FAULTY)
    si, us = Page(tmp_path, *log), Page(tmp_path, *log, "--units", "US")
    assert not re.search(r"degC|°C|L/s|\bK\b", us.text())

    def figure(page, section, label):
        return float(re.search(rf"{label}\D*?([\d.]+)", page.text(section), re.IGNORECASE)[1])

    for section, label, gain, offset in [
        ("verdict", "condenser approach", 1.8, 0),
        ("alarms", "condenser approach", 1.8, 0),
        ("symptoms", "discharge temperature", 1.8, 32),
        ("symptoms", "chilled water flow", 15.85, 0),
        ("symptoms", "cooling delivered", 1 / 3.517, 0),
        ("verdict", "what it costs", 1, 0),
    ]:
        converted = figure(si, section, label) * gain + offset
        assert figure(us, section, label) == pytest.approx(converted, rel=0.015), label


def test_several_logs_open_with_the_ranked_list(tmp_path):
    for name in ("well", "ill"):
        (tmp_path / name).mkdir()
    well, ill = log_of(tmp_path / "well", HEALTHY), log_of(tmp_path / "ill", FAULTY)
    page = Page(tmp_path, *well, ill[0], *ill[3:], "--price", 0.2, "--currency", "EUR")
    assert page.ranking == ["ill/log", "well/log"]
    assert re.match(
        r"Report on 2 chillers .* they waste [\d,]+ EUR .* a week at the recent rate", page.text()
    )
    assert "point to non-condensables" in page.text("c2-verdict")
    assert "No fault found" in page.text("c1-verdict")
    assert set(re.findall('href="#([^"]*)', page.html)) <= set(re.findall('id="([^"]*)', page.html))


def test_a_repair_noted_in_a_file_shows_its_saving(tmp_path):
    repaired = replace(FAULTY, onset=0, repair=15 * DAY, interval=1800)
    (tmp_path / "notes.csv").write_text("date,action,text\n2026-07-16,note,purged <b>\n")
    page = Page(tmp_path, *log_of(tmp_path, repaired, days=30), "--notes", tmp_path / "notes.csv")
    assert re.search(r"16 Jul 2026.* 1 purged <b> Saved \d", page.text("log"))
    assert "No fault found now" in page.text("verdict")


def blank(row):
    return [row[0], "", *row[2:]]


def stopped(row):
    """No power, and the water and refrigerant all at about one temperature."""
    return [row[0], *(f"{20 + float(cell) % 0.1:.2f}" for cell in row[1:7]), "0", *row[8:]]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda hour, row: blank(row), "says nothing about the chiller's health: its readings"),
        (lambda hour, row: stopped(row), "says nothing about the chiller's health: it was stopped"),
        (lambda hour, row: blank(row) if hour > 94 else row, "Not assessed since 4 Jul"),
        (lambda hour, row: stopped(row) if hour > 48 else row, "unknown: it was stopped"),
        (lambda hour, row: blank(row) if hour < 70 else row, "most of the period was not assessed"),
        (lambda hour, row: None if 9 < hour < 80 else row, "no data was recorded"),
        (lambda hour, row: None if hour else row, "Not assessed"),
    ],
)
def test_not_assessed_is_never_healthy(tmp_path, edit, words):
    page = Page(tmp_path, *log_of(tmp_path, HEALTHY, edit=edit))
    assert page.tone == "unassessed"
    assert words in page.text("verdict")


def test_without_a_baseline_a_short_log_is_only_learned_from(tmp_path):
    page = Page(tmp_path, *log_of(tmp_path, FAULTY)[:3])
    assert page.tone == "unassessed"
    assert "still being learned" in page.text("verdict")


def test_a_healthy_verdict_says_what_the_sensors_cannot_see(tmp_path):
    basic = Page(tmp_path, *log_of(tmp_path, replace(HEALTHY, sensors="basic", nightly_stop=HOUR)))
    assert basic.tone == "healthy"
    unnamed = re.compile("Can only notice:[^.]* excess oil")
    assert unnamed.search(basic.text("verdict"))
    assert "The sensor that would add most" in basic.text("reach")
    assert not unnamed.search(Page(tmp_path, *log_of(tmp_path, HEALTHY)).text())

    def without_oil(hour, row):
        return [*row[:9], "", *row[10:-1], ""] if hour >= 48 else row

    failed = Page(tmp_path, *log_of(tmp_path, HEALTHY, edit=without_oil))
    assert unnamed.search(failed.text("verdict"))
    assert "Oil sump temperature and oil feed temperature missing 50%" in failed.text("quality")


def test_the_page_does_not_grow_with_the_log(tmp_path):
    page = Page(tmp_path, *log_of(tmp_path, replace(FAULTY, interval=7200), days=60))
    assert len(page.html) < 600_000
    assert max(len(path.split()) for path in re.findall(r' d="([^"]*)"', page.html)) < 4000


def test_a_database_shows_what_was_stored_and_is_left_alone(site):
    scenario = replace(FAULTY, onset=6 * HOUR, severity=100)
    now = scenario.start
    (site.folder / "ch1.json").write_bytes(baseline().encode())
    server = site.stack.enter_context(Server([scenario], lambda: now))
    tables = server.chiller_tables(["ch1.json"]).replace("unit = 1", "unit = 1\ntimeout = 30")
    site.configure(interval=600, tables=tables)

    def times(count):
        nonlocal now
        for number in range(count):
            now += 600
            yield now, number * 600

    site.simulate(times(100))
    submit(site.state, Request("ch1", Acknowledge(read_alarms(site.state)[-1].alarm)))
    site.simulate(times(5))  # steady again, but with no new finding yet
    database = site.state / "chillwatch.db"
    with closing(sqlite3.connect(database)) as connection, connection:
        change = "UPDATE alarms SET payload = json_set(payload, '$.summary', ?)"
        connection.execute(change, (HOSTILE,))
    stored = database.read_bytes()
    for source in (site.config, site.state, database):
        page = Page(site.folder, source)
        assert page.tone == "fault"
        assert "point to non-condensables" in page.text("verdict")
        assert HOSTILE in page.text("alarms")
        assert "acknowledged" in page.text("alarms")
        assert "Condenser approach K high" in page.text("symptoms")
    assert "<script" not in page.html
    assert database.read_bytes() == stored

    command(site, "export", "--out", site.folder / "log.csv")
    log = Page(site.folder, site.folder / "log.csv", "--baseline", site.folder / "ch1.json")
    assert SEVERITY.search(log.text("verdict"))[0] == SEVERITY.search(page.text("verdict"))[0]

    early = Page(site.folder, database, "--until", "2026-07-01T05:00Z")
    assert early.tone == "healthy"
    assert "No alarm stood" in early.text("alarms")


def test_a_gateway_with_too_few_sensors_and_each_mistake(site):
    site.configure(chillers=2)
    site.break_sensor()
    site.simulate(moments(5))
    page = Page(site.folder, site.state, "--chiller", "ch2")
    assert page.tone == "unassessed"
    assert "no fault can be diagnosed without chilled water entering temperature" in page.text(
        "verdict"
    )
    assert "Oil sump temperature sentinel 100%" in page.text("quality")

    log, one = log_of(site.folder, HEALTHY, days=1), (site.state, "--chiller", "ch1")
    (site.folder / "broken.db").write_text("not a database" * 100)
    for arguments, cause in {
        (log[0], *log): "--baseline belongs to one chiller",
        (site.state, "--chiller", "ch11"): "did you mean 'ch1'",
        (*one, "--until", "2020-01-01"): "no samples of ch1",
        (*one, "--from", "1/2/27"): "is not a time",
        (*one, *log[3:]): "are for a trend log",
        (*one, "--out", site.state / "chillwatch.db"): "replaces only an .html file",
        (site.folder / "broken.db",): "not a database",
        (*log, "--from", "2030-01-01"): "no rows lie between",
        (log[2],): "unknown key",
    }.items():
        result = tools("report", "--out", site.folder / "no.html", *arguments)
        assert (result.exit_code, cause in result.stderr) == (2, True), result.output
    assert not (site.folder / "no.html").exists()


def test_the_field_log_has_an_unexplained_change_in_july(tmp_path, real_data):
    log = real_data / "field/19xr-clean.csv", "--columns", real_data / "field/columns-19xr.toml"
    tools("baseline", *log, "--until", "2025-05-15", "--out", tmp_path / "baseline.json")
    page = Page(tmp_path, *log, "--baseline", tmp_path / "baseline.json", "--until", "2025-08-01")
    assert page.tone == "uncertain"
    assert re.search(r"Jul 2025.*Oil sump temperature", page.text("verdict"))


def test_a_month_with_a_tenth_more_power_is_not_all_clear(tmp_path, real_data):
    import pandas as pd

    rows = pd.read_csv(real_data / "field/19xr-clean.csv")
    rows.loc[rows["Date"] >= "2025-05-01", "Demand Kilowatts"] *= 1.1
    rows.to_csv(tmp_path / "more.csv", index=False)
    columns, may = real_data / "field/columns-19xr.toml", ("2025-05-01", "--until", "2025-05-31")
    page = Page(tmp_path, tmp_path / "more.csv", "--columns", columns, "--from", *may)
    assert re.search("more power|excess power.*What it costs", page.text("verdict")[:400])
    assert page.tone != "healthy"


LOOK = """window => {
    const all = selector => [...window.document.querySelectorAll(selector)];
    const box = each => each.getBoundingClientRect(), root = window.document.documentElement;
    const [band, line, outside] = [".healthy-band", ".departure", ".outside"].map(
        part => box(all("#symptoms figure")[0].querySelector(part)));
    const labels = all(".plot").map(plot => [...plot.querySelectorAll(":scope > text:not(.level)")]
        .map(box).filter(each => each.width));
    return {
        name: all("h1")[0].textContent,
        active: all("script, img, iframe, a:not([href^='#']), [src]").length,
        fetched: window.performance.getEntriesByType("resource").length,
        overflow: root.scrollWidth > root.clientWidth,
        verdict_in_view: box(all("h2")[0]).bottom < 500,
        empty_paths: all("path").filter(each => !each.getTotalLength()).length,
        labels_collide: labels.some(row => row.some((one, n) => n && one.left < row[n - 1].right)),
        above_band: outside.bottom < band.bottom && outside.top < band.top,
        leaves_at: Math.round(10 * (outside.left - line.left) / line.width),
    };
}"""


def test_in_chromium_it_fits_draws_the_fault_where_it_began_and_prints(tmp_path):
    page = Page(tmp_path, *log_of(tmp_path, FAULTY), "--chiller", HOSTILE)
    for seen in evaluate(tmp_path, [page], LOOK, widths=(380, 760, 1200)):
        assert seen == {
            "name": HOSTILE,
            **dict.fromkeys(["active", "fetched", "empty_paths"], 0),
            **dict.fromkeys(["overflow", "labels_collide"], False),
            **dict.fromkeys(["verdict_in_view", "above_band"], True),
            "leaves_at": 5,  # tenths of the period
        }
    chromium(tmp_path, f"--print-to-pdf={tmp_path / 'page.pdf'}", page.path.as_uri())
    assert 2 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "page.pdf").read_bytes())) <= 4
