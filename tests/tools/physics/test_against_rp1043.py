"""Machines of the laboratory chiller's kind answer each fault as it did."""

import csv
import tomllib

import numpy as np
import pandas as pd
import pytest

from chillwatch.core.machine.signals import conversion
from chillwatch_tools.physics import draw_plant
from tests.tools.physics.test_plant import change, symptoms

CLEAR = 0.7  # K; twice what the laboratory's healthy days differ by
FEATURES = (
    "chilled_drop", "condenser_rise", "evaporator_approach", "condenser_approach", "subcooling",
    "oil_sump_temp",
)  # fmt: skip


def run_means(folder, file):
    """Every run steps through the same operating points, so their means can be compared."""
    columns = tomllib.loads((folder / "columns-full.toml").read_text())
    table = pd.read_excel(folder / file, columns["sheet"])
    table = table[table["kW"].between(20, 120) & table["TWEO"].between(35, 55)]
    means = {"outdoor_air_temp": [0.0]}
    for name, signal in columns["signals"].items():
        gain, offset = conversion(name, signal["unit"])
        means[name] = [table[signal["column"]].mean() * gain + offset]
    return symptoms(means)


@pytest.mark.filterwarnings("ignore:The xlrd engine")
def test_every_clear_symptom_of_the_worst_level_has_its_direction(real_data):
    folder = real_data / "rp1043"
    runs = list(csv.DictReader((folder / "runs.csv").read_text().splitlines()))
    healthy = run_means(folder, runs[0]["file"])
    kind = {"condenser": "water", "compressor": "centrifugal", "expansion": "valve", "circuits": 1}
    plants = [draw_plant(np.random.default_rng(seed), **kind) for seed in range(30)]
    plants = [plant for plant in plants if plant.design.oil]
    for run in (run for run in runs if run["level"] == "4"):
        faulty = run_means(folder, run["file"])
        measured = {name: faulty[name] - healthy[name] for name in FEATURES}
        clear = {name: moved for name, moved in measured.items() if abs(moved) > CLEAR}
        assert clear, run
        modelled = [change(plant, run["condition"], load=0.6) for plant in plants]
        for name, moved in clear.items():
            agree = np.mean([np.sign(m[name]) == np.sign(moved) for m in modelled])
            assert agree >= 0.8, (run["condition"], name)
