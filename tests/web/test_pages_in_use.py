"""The ordinary jobs that a technician does on the pages."""

import html
import json
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest

pytest.importorskip("flask")
pytest.importorskip("tornado")

from msgspec import structs

from chillwatch.core.records import Entry, rfc3339
from chillwatch.notify.digest import own_findings
from chillwatch.store.lock import lock_state_dir
from tests.support.broker import free_port
from tests.support.gateway import Site, moments, stop
from tests.support.modbus import wait_for
from tests.support.operated import command, play
from tests.support.plant import DAY, END, SIGNALS, WASTE, Chiller, event, write_plant
from tests.support.report import evaluate
from tests.support.web import Web

INTERNAL = r"[a-z]_[a-z]|[a-z]:[a-z]|\d\dT\d\d|Errno|/tmp|degC"


def thirty():
    cheap = structs.replace(WASTE, kwh_a_year=5500, cost_a_year=1100)
    dear = structs.replace(WASTE, kwh_a_year=209_000, cost_a_year=41_800)
    chillers = {f"ch{n}": Chiller() for n in range(30, 0, -1)}
    chillers |= {f"ch{n}": Chiller([event(f"f{n}", 3, waste=cheap)]) for n in (1, 2, 3)}
    chillers["ch17"] = Chiller([event("u", 2, fault=None, cause="change:power", waste=dear)])
    return chillers


def troubled():
    dead = {"kind": "data", "fault": None, "symptoms": (), "circuit": "B", "signals": SIGNALS}
    summary = "Cannot trust " + ", ".join(f"{name} (timeout)" for name in SIGNALS)
    texts = {
        "maintenance": f"In maintenance until {rfc3339(END)}.",
        "accept": "Re-zeroed oil_sump_temp.",
        "baseline": "Extended the baseline. Range: leaving chilled water 5.0 to 10.0 degC.",
    }
    entries = [
        Entry(chiller="", time=rfc3339(END - n * DAY), kind=kind, text=text)
        for kind, text in texts.items()
        for n in (1, 2)
    ]
    events = [
        event("a", 9, waste=WASTE),
        event("b", 4, **dead, cause="sensor:B.power", summary=summary),
        event("c", 3, **dead | {"signals": ()}, cause="check:offset", summary="2.0 K apart"),
        event("d", 2, **dead, cause="state", summary="[Errno 5] lost: /tmp/x/recovery-ch1"),
    ]
    return Chiller(events, entries, excess=lambda age: 10 * (age < 9))


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    with ExitStack() as stack:
        site = Site(tmp_path_factory.mktemp("pages"), stack)
        write_plant(site.state, thirty() | {"ch31": troubled()}, days=20, step=3600)
        yield Web(site, "--no-broker")


def follow(web, page, words, path="/"):
    link = re.search(rf'<a [^>]*href="([^"]*)"[^>]*>(?:<\w+>)?{words}', page.html)[1]
    return web.ask(path * link.startswith("?") + html.unescape(link))


def counts(page):
    return dict(re.findall(r"<span>([^<]*)</span> <b>(\d+)</b>", page.html))


def test_the_list_is_ordered_by_name_and_filtered_by_its_tiles(web):
    page = web.ask("/?units=us")
    assert page.ranking[0] == "ch17" and sum(map(int, counts(page).values())) == 31
    named = follow(web, page, "by name")
    assert named.ranking == [f"ch{n}" for n in range(1, 32)]
    chosen = follow(web, named, "Need attention")
    assert chosen.ranking == ["ch1", "ch2", "ch3", "ch17", "ch31"] and "tons" in chosen.text()


@pytest.mark.parametrize("path", ["/", "/chiller/ch31", "/chiller/ch17"])
def test_no_internal_name_reaches_a_page(web, path):
    assert not re.findall(INTERNAL, web.ask(path).text())


def test_us_units_hold_in_stored_alarms_and_the_service_log(web):
    page = web.ask("/chiller/ch31?units=us")
    assert "3.6 °F apart" in page.text("alarms") and "41.0 to 50.0 °F" in page.text("log")
    assert not re.search(r"°C|\bK\b", page.text())
    assert "7 readings not usable in circuit B" in page.text("verdict")
    assert page.text("log").count("changes to the baseline") == 1


def test_each_day_can_be_read_off_each_chart_and_opened(web):
    page = web.ask("/chiller/ch31?units=us")
    for chart in page.html.split('<svg class="plot"')[1:]:
        assert "<title>28 May 2026: " in chart and "Condenser fouling, from 23 May" in chart
        assert chart.count('class="level"') > 1
    assert "28 May 2026: 110 kW, against 100 kW expected" in page.html
    day = follow(web, page, "Thu 28 May", "/chiller/ch31")
    assert re.search("past period.*28 May 2026, 00:00 to 28 May 2026, 23:.*°F", day.text())
    assert "past period" not in follow(web, day, "See it now").text()
    assert (
        "23 May 2026, 00:00 to" in follow(web, page, "23 May 2026, 12:00", "/chiller/ch31").text()
    )


def test_a_period_is_what_it_says(web):
    assert "12 May 2026, 12:00 to" in web.ask("/chiller/ch4?period=3m").text()
    assert "refresh" not in web.ask("/chiller/ch4").html.partition("</head>")[0]


def test_the_last_24_hours_have_24_hours_of_energy(site):
    play(site, 0, 60, fault=None)
    page = Web(site, "--no-broker").ask("/chiller/ch1?period=24h")
    assert "24 h running" in page.text("states")


def test_an_error_says_what_would_be_right_and_keeps_the_rest_of_the_choice(web):
    page = web.ask("/chiller/ch4?units=us&from=2026-05-20&period=soon")
    assert re.search("'soon' is not a length of time; write it like .*7d", page.text())
    assert re.search("300 tons.*20 May 2026", follow(web, page, "Show the page").text())
    absent = web.ask("/chiller/ch99?units=us&period=7d")
    assert "'ch99'" in absent.text() and "tons" in follow(web, absent, "ch2<").text()
    assert "period=7d" in follow(web, absent, "Back to the list").html


def test_a_chiller_has_one_state_and_one_cost_everywhere(web):
    said = [web.ask().text(), web.ask("/chiller/ch17").text(), command(web.site, "status", "ch17")]
    for text in said:
        assert re.search(r"ch17.{0,20} Changed, cause unclear.*41,800 EUR", " ".join(text.split()))


def test_a_damaged_database_is_not_taken_for_a_new_one(site):
    site.simulate(moments(1))
    (site.state / "chillwatch.db").write_bytes(b"rubbish" * 999)
    web = Web(site, "--no-broker")
    for text in (web.ask().text(), web.ask("/chiller/ch1").text()):
        assert "cannot be read" in text and not re.search(f"polled|{INTERNAL}", text)


def test_a_week_in_the_daemon_brings_findings_to_both_pages_and_the_digest(site):
    play(site, 0, 8 * 24, fault=None, every=3)
    web = Web(site, "--no-broker")
    assert "Each 1.8 °F cooler saves" in web.ask("/?units=us").text("findings")
    assert "kW/ton" in web.ask("/chiller/ch1").text("findings")
    assert "condenser_water" in [each.kind for each in own_findings(site.state)["plant/ch1"]]


FIRST_SCREEN = """window => {
    const root = window.document.documentElement, find = name => root.querySelector(name);
    return [root.scrollWidth <= root.clientWidth,
            (find("form") || find("#plant .cost b")).getBoundingClientRect().bottom < 560];
}"""


def test_on_a_phone_the_costliest_and_the_dates_are_on_the_first_screen(web, tmp_path):
    pages = [web.ask(), web.ask("/chiller/ch31")]
    assert evaluate(tmp_path, pages, FIRST_SCREEN, widths=(390, 1200)) == [[True, True]] * 4


def test_two_running_gateways(site, tmp_path):
    site.broker.start()
    site.configure(rest=site.chiller("dead", link=f"tcp://127.0.0.1:{free_port()}"), interval=0.2)
    annex = tmp_path / "annex" / "gateway.toml"
    annex.parent.mkdir()

    def start_annex(name):
        text = site.config.read_text().replace('"plant"', f'"{name}"').replace("= 0.2", "= 300")
        annex.write_text(text.replace('"ch1"', '"far"').partition('[[chiller]]\nid = "dead"')[0])
        return site.start(annex)

    site.start()
    far, web = start_annex("annex"), Web(site)
    wait_for(lambda: re.search(r"Not answering since \d\d:\d\d.* far ", web.ask().text()), 40)
    command(site, "ack", "dead", "link", "--by", "Ann")
    command(site, "maintenance", "ch1", "--by", "Bo")
    wait_for(lambda: re.search("acknowledged by Ann.*maintenance by Bo", web.ask().text()), 20)
    watch = [sys.executable, "-m", "chillwatch", "watch", "--config", site.config, "--json"]
    assert len(json.loads(subprocess.check_output(watch))["chillers"]) == 3
    stop(far)
    start_annex("east")
    wait_for(lambda: "east" in (text := web.ask().text()) and "annex" not in text, 40)
    page = web.ask()
    assert page.ranking.count("far") == 1 and not re.findall(INTERNAL, page.text())
    assert evaluate(tmp_path, [page], "w => w.document.body.scrollWidth <= 390", [390]) == [True]


def test_a_frozen_gateway_says_since_when(site):
    write_plant(site.state, {"ch1": Chiller()}, days=1)
    site.stack.enter_context(lock_state_dir(site.state))
    text = Web(site, "--no-broker").ask().text()
    assert re.search("frozen. It has recorded nothing since 1 Jun 2026, 12:00.*Not watched 1", text)


def test_too_few_sensors_and_a_broker_that_was_never_reached_are_said_in_words(site):
    site.simulate(moments(1))
    web = Web(site)
    wait_for(lambda: "other gateways are missing" in web.ask().text(), 20)
    text = web.ask("/chiller/ch1").text()
    assert "without chilled water entering temperature" in text and not re.findall(INTERNAL, text)
