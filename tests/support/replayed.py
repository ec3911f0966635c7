"""Run a workstation command as a user would."""

from click.testing import CliRunner

from chillwatch_tools.cli import main


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, color=True)
