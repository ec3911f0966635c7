"""`chillwatch-tools demo`."""

import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import click

from chillwatch.core.errors import InputError
from chillwatch.core.records import FAULTS, Fault

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_PAGE = Path("chillwatch-demo.html")


def _address(_c: click.Context, _p: click.Parameter, text: str | None) -> tuple[str, int] | None:
    if text is None:
        return None
    try:
        url = urlsplit(f"//{text}")
        if url.hostname and not url.path:
            return url.hostname, url.port or 1883
    except ValueError:
        pass
    raise click.BadParameter("write HOST:PORT")


@click.command()
@click.option("--log", "log_path", type=_FILE, help="Play this trend log, not a simulated plant.")
@click.option("--columns", type=_FILE, help="The log's column map.")
@click.option("--baseline", type=_FILE, help="The log's baseline; without it one is learned.")
@click.option(
    "--fault",
    type=click.Choice(FAULTS),
    default="refrigerant_leak",
    show_default=True,
    help="The first simulated chiller's slow fault.",
)
@click.option("--json", "as_json", is_flag=True, help="Print only alarm events, one a line.")
@click.option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the database in this folder.",
)
@click.option("--broker", metavar="HOST:PORT", callback=_address, help="Use this MQTT 5 broker.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"Write the plant's page here.  [default: {_PAGE}; none with --json]",
)
def demo(
    log_path: Path | None,
    columns: Path | None,
    baseline: Path | None,
    fault: Fault,
    as_json: bool,
    state_dir: Path | None,
    broker: tuple[str, int] | None,
    out: Path | None,
) -> None:
    """Run a Modbus server, a broker, the daemon and a subscriber together on a fast clock."""
    if bool(log_path) != bool(columns) or (baseline and not log_path):
        raise click.UsageError("--log and --columns go together, and --baseline needs both")

    from chillwatch.store.schema import DATABASE_NAME
    from chillwatch_tools.demo import plant
    from chillwatch_tools.demo.screen import Timeline
    from chillwatch_tools.demo.story import small_plant, users_log
    from chillwatch_tools.report.subjects import write_plant_page

    if state_dir and (state_dir / DATABASE_NAME).exists():
        raise InputError(f"{state_dir}: already holds a database; give the demo a new folder")
    if out and out.exists() and out.resolve().suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: --out replaces only an .html file")
    with tempfile.TemporaryDirectory(prefix="chillwatch-demo-") as scratch:
        folder = Path(scratch)
        if log_path and columns:
            story = users_log(log_path, columns, baseline)
        else:
            story = small_plant(fault, folder)
        click.echo(
            f"{story.told}\nThe daemon polls it over Modbus TCP on a fast clock. "
            f"A subscriber to chillwatch/{plant.GATEWAY}/# receives:\n",
            err=True,
        )
        config, timeline = folder / "demo.toml", Timeline()
        show = _print_alarm if as_json else timeline.show
        state = state_dir or folder / "state"
        plant.play(story, config, state, broker, show)
        if not as_json:
            timeline.finish()
            if saving := story.saving(state):
                click.echo(saving)
            out = out or _PAGE
        if state_dir:
            click.echo(f"The database is {state_dir / DATABASE_NAME}.", err=True)
        if out:
            write_plant_page(config, out)
            click.echo(f"Open the plant's page: {out.absolute().as_uri()}", err=True)


def _print_alarm(_chiller: str, kind: str, payload: bytes) -> None:
    if kind == "alarm":
        click.echo(payload.decode())
