"""The `chillwatch` command, and the boundary where bad input becomes a message and exit 2."""

import importlib
import pkgutil
from types import ModuleType
from typing import Any

import click

from chillwatch import __version__, commands
from chillwatch.core.errors import InputError


def printable(text: str) -> str:
    """Messages quote users' files, whose escape bytes a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


class CommandPackage(click.Group):
    """Each module of a package is a command, imported only when it is asked for."""

    def __init__(self, package: ModuleType, summary: str, tasks: dict[str, str]) -> None:
        """`tasks` has the headings of the help, each with its commands."""
        super().__init__(help=summary, context_settings={"help_option_names": ["-h", "--help"]})
        self.package, self.tasks = package, tasks
        click.version_option(__version__)(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name for module in pkgutil.iter_modules(self.package.__path__))
        return sorted(name for name in names if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"{self.package.__name__}.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        command.short_help = command.get_short_help_str(200)  # wrapped in the list, not cut off
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for task, names in self.tasks.items():
            found = ((name, self.get_command(ctx, name)) for name in names.split())
            with formatter.section(task):
                formatter.write_dl([(f"{n:<11}", c.short_help or "") for n, c in found if c])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a pager or `head` has seen enough
        except InputError as error:
            message = str(error)
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        click.echo(f"Error: {printable(message)}", err=True)
        raise click.exceptions.Exit(2)


main = CommandPackage(
    commands,
    "Watch chillers from a gateway: poll, diagnose, publish, log.",
    {
        "Set up a gateway": "install discover probe check run",
        "See how things stand": "status web watch notify export",
        "Handle an alarm": "ack shelve unshelve mark",
        "Record work on a chiller": "note maintenance accept baseline",
        "Gather cases for training": "episodes",
    },
)
