"""`chillwatch-tools bench`."""

import importlib
import os
import platform
import re
import time
from contextlib import suppress
from pathlib import Path

import click

from chillwatch.core.errors import InputError
from chillwatch_tools.bench.figures import Unavailable
from chillwatch_tools.bench.revision import unpacked
from chillwatch_tools.markdown import table

USUAL = ("inference", "daemon")
COMPARED = ("replay", "daemon")  # with another revision
GROUPS = {
    "all": (*USUAL, "scale", "fleet", "bacnet", "database", "replay", "fbl", "growth"),
    "proof": ("kills", "year", "fuzz"),
}
_VERDICTS = {True: "met", False: "MISSED", None: ""}


def _hardware() -> str:
    processor = platform.processor()
    with suppress(OSError):
        names = re.findall(
            r"^(?:model name|Model)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M
        )
        processor = names[-1] if names else processor
    return (
        f"{processor}, {os.cpu_count()} cores, {platform.machine()} {platform.system()}, "
        f"Python {platform.python_version()}"
    )


@click.command()
@click.argument(
    "names",
    metavar="[SUITE]...",
    nargs=-1,
    type=click.Choice([*GROUPS, *GROUPS["all"], *GROUPS["proof"]]),
)
@click.option("--quick", is_flag=True, help="Smaller inputs and shorter runs: rougher figures.")
@click.option(
    "--beside",
    metavar="REVISION",
    help="Also time this git revision of the checkout, in the suites replay and daemon.",
)
def bench(names: tuple[str, ...], quick: bool, beside: str | None) -> None:
    """Measure chillwatch beside its rivals, on simulated chillers.

    With no SUITE it runs inference and daemon, in about three minutes; with --beside, replay and
    daemon. Rivals are installed into ~/.cache/chillwatch on first use.
    A proof that fails gives exit status 1.

    \b
    inference  one sample's dropout passes
    daemon     CPU, disk writes and memory
    scale      500 chillers on one core
    fleet      25 gateways draining a day's backlog
    bacnet     100 BACnet chillers
    database   status, ack, start and the page on a year's database
    replay     replay and report of a year's log
    fbl        fitting fuzzy rules, and the lookup
    growth     each command on ten times the input
    all        all of the above
    proof      kills, year and fuzz: 200 SIGKILLs, a simulated year, mutated replies
    """
    names = names or (COMPARED if beside else USUAL)
    suites = dict.fromkeys(suite for name in names for suite in GROUPS.get(name, (name,)))
    if beside and suites.keys().isdisjoint(COMPARED):
        raise InputError(f"--beside goes with the suite {' or '.join(COMPARED)}")
    revision = beside and click.get_current_context().with_resource(unpacked(beside))
    click.echo(f"Hardware: {_hardware()}.{' Quick run.' if quick else ''}")
    disproved = False
    for suite in suites:
        click.echo(f"\n## {suite}\n")
        started = time.monotonic()
        try:
            run = importlib.import_module(f"chillwatch_tools.bench.{suite}").run
            figures = run(quick, revision) if revision and suite in COMPARED else run(quick)
        except Unavailable as reason:
            click.echo(f"Skipped: {reason}")
            disproved |= suite in GROUPS["proof"]
            continue
        rows = [[f.what, f.ours, f.rival, f.ratio, f.target, _VERDICTS[f.met]] for f in figures]
        header = ["What", "chillwatch", "Against", "Ratio", "Target", "Result"]
        used = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
        header, *rows = map(list, zip(*used, strict=True))
        click.echo(table(header, rows))
        click.echo(f"{suite} took {time.monotonic() - started:.0f} s", err=True)
        disproved |= suite in GROUPS["proof"] and any(f.met is False for f in figures)
    if disproved:
        raise click.exceptions.Exit(1)
