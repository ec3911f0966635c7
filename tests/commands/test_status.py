import json
import subprocess
import sys

from click.testing import CliRunner

from chillwatch.cli import main
from chillwatch.commands import _options
from chillwatch.core.records import Shelf
from tests.support.broker import free_port
from tests.support.gateway import moments
from tests.support.operated import command
from tests.support.plant import DAY, WORSENING, Chiller, event, mixed_plant, note, write_plant


def test_a_learning_chiller_shows_its_progress_and_range(logged):
    screen = command(logged, "status")
    assert "NOT RUNNING" in screen
    assert "21%; covered leaving chilled water" in screen
    (chiller,) = json.loads(command(logged, "status", "--json"))["chillers"]
    assert (chiller["status"], chiller["baseline"]) == ("learning", None)
    assert 0.2 < chiller["learning"] < 0.22


def test_forty_chillers_in_alarm_fit_one_screen(site, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    dead = [site.chiller(f"dead{n}", link=f"tcp://127.0.0.1:{free_port()}") for n in range(10)]
    site.configure(chillers=30, rest="".join(dead))
    site.break_sensor()
    site.simulate(moments(5))
    screen = command(site, "status")
    assert len(screen.splitlines()) <= 36
    assert max(map(len, screen.splitlines())) <= 80
    assert "40 active, 40 unacknowledged" in screen
    assert "1 of 11 answering" in screen
    summary = json.loads(command(site, "status", "--json"))
    assert {each["id"] for each in summary["chillers"]} < set(screen.replace(",", " ").split())
    assert len(summary["chillers"]) == 40
    assert (summary["online"], summary["backlog"]) == (False, 240)
    assert "Cannot trust oil_sump_temp" in command(site, "status", "CH7")
    assert command(site, "status", "--all").count("  Alarm ") == 40
    assert "did you mean" in command(site, "status", "ch77", code=2)


def test_a_mistake_elsewhere_in_the_config_does_not_hide_the_status(logged):
    logged.configure(mqtt="hots = 1")
    assert "Learning  21%" in command(logged, "status")
    logged.config.write_text("[gateway")
    assert "not valid TOML" in command(logged, "status", code=2)


def test_before_the_first_run_it_says_so_and_creates_nothing(site):
    assert "no database yet" in command(site, "status", code=2)
    assert not site.state.exists()


def test_the_config_is_the_installed_one_unless_another_is_named(logged):
    (option,) = (p for p in main.get_command(None, "status").params if p.name == "config_path")
    assert option.default == _options.INSTALLED_CONFIG
    result = CliRunner().invoke(main, ["status"], env={"CHILLWATCH_CONFIG": str(logged.config)})
    assert "Learning  21%" in result.output


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from chillwatch.cli import main; main(['--help'], standalone_mode=False); "
        "sys.exit(sorted({'numpy', 'sqlite_utils', 'pymodbus', 'paho'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_energy_money_savings_and_whatever_silences_a_chiller(site):
    write_plant(site.state, mixed_plant(), step=DAY // 2)
    brief = " ".join(command(site, "status").split())
    assert brief.index("8,000 EUR a year") < brief.index("1,000 EUR a year")
    for words in ("UNWATCHED hungry", "No usable power reading: shelved", "hungry: 17,500 EUR"):
        assert words in brief
    full = " ".join(command(site, "status", "--all").split())
    for words in (
        "Kälte Nord; 1,055 kW",
        "about 100 EUR so far",
        "79,200 kWh, 15,840 EUR, COP 5.45 (0.65 kW/ton) excess +10.0%, +7,200 kWh, +1,440 EUR (90%",
        "in maintenance until",
        "not watched: oil sump temperature",
        "Saved 7.",
    ):
        assert words in full
    (hungry,) = json.loads(command(site, "status", "hungry", "--json"))["chillers"]
    assert hungry["recent"]["excess_kwh"] == 7200


def test_every_silence_is_shown_with_its_end(site):
    marks = (Shelf("excess_oil", None, "2026-08-30T12:00:00Z"),)
    chiller = Chiller(marks=marks, accepted=("power",), needs_altitude=True)
    write_plant(site.state, {"ch1": chiller}, days=1)
    screen = " ".join(command(site, "status").split())
    assert "Excess oil: marked as false, so not raised until 30 Aug 2026" in screen
    assert "power, until undone or a new baseline" in screen and "Set altitude" in screen


def test_names_and_notes_cannot_steer_the_terminal(site):
    chiller = Chiller(entries=[note(1, "a\x1b]0;x\x07")], name="b\x9b2J")
    write_plant(site.state, {"ch1": chiller}, days=2, tariff=None)
    screen = command(site, "status")
    assert ("a?]0;x?" in screen, "b?2J" in screen, "EUR" in screen) == (True, True, False)


def test_the_list_of_alarms_has_the_severity_in_a_month(site):
    chillers = mixed_plant() | {"worse": Chiller([event("d", 1, severity=WORSENING)])}
    write_plant(site.state, chillers, days=2)
    assert "severity 52 (71 in a month)" in command(site, "status")
