"""Gateways with a history, and the commands that operate them."""

import shutil
import struct
from contextlib import ExitStack

import numpy as np
import pytest
from click.testing import CliRunner

from chillwatch.cli import main
from chillwatch.core.machine.refrigerants import curve
from chillwatch.core.machine.signals import SIGNALS
from chillwatch.core.records import rfc3339
from tests.support.gateway import START, Site
from tests.support.simulated import HOUR, series

FAULT_HOUR = 72
HOURS = 84
INTERVAL = 300


def command(site, *words, code=0):
    """What the command printed to standard output or, if it is to fail, to both."""
    result = CliRunner().invoke(main, [*map(str, words), "--config", str(site.config)])
    assert result.exit_code == code, (result.output, result.exception)
    return result.output if code else result.stdout


def at(hour):
    return rfc3339(START + hour * HOUR)


def _with_pressures(columns):
    saturation, kpa = curve("R-134a"), np.linspace(100, 2000, 2000)
    degrees = [saturation.temperature(each) for each in kpa]
    for side in ("evaporator", "condenser"):
        temperatures = columns.pop(f"{side}_saturation_temp")
        columns[f"{side}_pressure"] = np.interp(temperatures, degrees, kpa)
    return columns


def play(
    site,
    first_hour,
    last_hour,
    warmer=0.0,
    fault="low_condenser_flow",
    shifts=(),
    edit=str,
    every=1,
):
    """Poll a chiller with pressures for saturation temperatures, and a fault from FAULT_HOUR."""
    _, columns = series(last_hour, INTERVAL, fault=fault, onset=FAULT_HOUR * HOUR)
    for name, shift in dict(shifts).items():
        columns[name] += shift
    for name in columns:
        if name.startswith("condenser") and name.endswith("_temp"):
            columns[name] += warmer
    columns = _with_pressures(columns)
    points = "\n".join(
        f'{name} = {{ table = "holding", address = {2 * index}, type = "float32", '
        f'unit = "{SIGNALS[name].unit}" }}'
        for index, name in enumerate(columns)
    )
    head = site.chiller("ch1").partition("[chiller.signals]")[0]
    site.configure(tables=edit(f'{head}refrigerant = "R-134a"\n[chiller.signals]\n{points}'))

    def moments():
        rows = np.column_stack(list(columns.values())).astype(">f4")
        for number in range(round(first_hour * HOUR / INTERVAL), len(rows), every):
            words = struct.unpack(f">{2 * len(columns)}H", rows[number].tobytes())
            site.device.registers = dict(enumerate(words))
            yield START + number * INTERVAL, number * INTERVAL

    site.simulate(moments())


@pytest.fixture(scope="session")
def _logged_state(tmp_path_factory):
    with ExitStack() as stack:
        site = Site(tmp_path_factory.mktemp("logged"), stack)
        play(site, 0, FAULT_HOUR)
        return site.state


@pytest.fixture
def logged(site, _logged_state):
    """A site that has logged three healthy days, and is still learning."""
    shutil.copytree(_logged_state, site.state)
    return site
