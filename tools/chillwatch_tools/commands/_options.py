"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path

import click

from chillwatch.core.errors import InputError
from chillwatch.shipped import default_bundle

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
LOG = click.Path(exists=True, path_type=Path)
OUT_FILE = click.Path(dir_okay=False, path_type=Path)
OUT_FOLDER = click.Path(file_okay=False, path_type=Path)

columns = click.option(
    "--columns", type=FILE, help="The column map. A log from `chillwatch export` needs none."
)
notes = click.option(
    "--notes", type=FILE, help="A table of date, action and text: notes, acceptances and the like."
)
price = click.option("--price", type=float, help="Of a kWh.  [default: the column map's]")
currency = click.option("--currency", help="Of the price, such as EUR.")
model = click.option(
    "--model",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=default_bundle,
    help="A model bundle.  [default: the shipped one]",
)


def prepare_output(option: str, out: Path, inputs: Iterable[Path | None]) -> None:
    """Before the work begins: refuse to overwrite an input, and make the file's folder."""
    files = (file for path in inputs if path for file in (path, *path.glob("*.csv")))
    if out.exists() and any(map(out.samefile, files)):
        raise InputError(f"{out}: {option} would overwrite an input")
    out.parent.mkdir(parents=True, exist_ok=True)
