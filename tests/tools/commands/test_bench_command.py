import importlib
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from chillwatch.cli import main as gateway
from chillwatch.core.errors import InputError
from chillwatch_tools.bench import fuzz
from chillwatch_tools.bench.figures import never
from chillwatch_tools.bench.revision import unpacked
from chillwatch_tools.cli import main
from chillwatch_tools.commands.bench import GROUPS

HEAVY = "ai_edge_litert keras matplotlib numpy paho pandas pymodbus scipy sklearn sqlite_utils"


@pytest.mark.parametrize("package", ["chillwatch", "chillwatch_tools"])
def test_no_help_imports_a_heavy_library(package):
    code = (
        f"import sys; from {package}.cli import main\n"
        "for words in [[], *([name] for name in main.list_commands(None))]:\n"
        "    main([*words, '--help'], standalone_mode=False)\n"
        f"sys.exit(' '.join(sys.modules.keys() & {HEAVY.split()}) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("Usage:") > 5


def test_the_help_lists_every_command_once_by_its_task():
    for group in (main, gateway):
        assert sorted(" ".join(group.tasks.values()).split()) == group.list_commands(None)
    assert CliRunner().invoke(main, ["--help"]).stdout.split("\n\n")[-1].startswith("Models and")


@pytest.mark.parametrize("suite", [*GROUPS["all"], *GROUPS["proof"]])
def test_every_suite_exists_and_is_described(suite):
    assert callable(importlib.import_module(f"chillwatch_tools.bench.{suite}").run)
    assert suite in CliRunner().invoke(main, ["bench", "--help"]).stdout


def test_without_mosquitto_it_says_so_and_measures_the_rest(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    result = CliRunner().invoke(main, ["bench", "--quick"])
    assert result.exit_code == 0
    assert result.stdout.startswith("Hardware: ")
    assert re.search(r"\| \d+ dropout passes of .*, against batched NumPy", result.stdout)
    assert "## daemon\n\nSkipped: mosquitto is not installed" in result.stdout
    assert CliRunner().invoke(main, ["bench", "kills"]).exit_code == 1  # unproved


@pytest.mark.parametrize(("hangs", "verdict"), [(0, "met"), (1, "MISSED")])
def test_a_failed_proof_fails_the_command(monkeypatch, hangs, verdict):
    monkeypatch.setattr(fuzz, "run", lambda quick: [never("Hangs", hangs)])
    result = CliRunner().invoke(main, ["bench", "fuzz"])
    assert result.exit_code == hangs
    assert result.stdout.splitlines()[-1].split()[1::2] == ["Hangs", str(hangs), "0", verdict]


def test_beside_needs_a_suite_that_compares():
    result = CliRunner().invoke(main, ["bench", "fuzz", "--beside", "HEAD"])
    assert result.exit_code == 2 and "goes with the suite replay or daemon" in result.stderr


def test_another_revision_is_unpacked_for_a_while_and_runs_its_own_code(tmp_path):
    files = {
        "agent/chillwatch/__init__.py": "print('then', end=' ')",
        "tools/chillwatch_tools/__init__.py": "",
        "tools/chillwatch_tools/simulate.py": "class Scenario:\n    baseline = lambda _: 'fitted'",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    git = ["git", "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Then"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    (tmp_path / "agent/chillwatch/__init__.py").write_text("print('now', end=' ')")
    with unpacked("HEAD", tmp_path) as revision:
        assert b"fitted" in revision.baseline
        command = [*revision.launcher, sys.executable, "-c", "import chillwatch"]
        assert subprocess.check_output(command) == b"then "
    assert b"then" not in subprocess.run(command, capture_output=True).stdout
    with pytest.raises(InputError, match="--beside nothing: "), unpacked("nothing", tmp_path):
        pass
