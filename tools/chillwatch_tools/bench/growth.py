"""Each command's CPU time, as a whole process, on a usual simulated input and on ten times that."""

import csv
import importlib.util
import sys
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from chillwatch.core.records import FAULTS, Fault
from chillwatch_tools.bench.figures import Figure, Unavailable, at_most
from chillwatch_tools.bench.rig import GATEWAY, TOOLS, Broker, Rig, open_rig, wait_until
from chillwatch_tools.bench.site import Site, healthy_baseline, steady_server
from chillwatch_tools.fbl.synthetic import downtime_sample, example_text
from chillwatch_tools.simulate import Scenario
from chillwatch_tools.simulate.scenario import DAY
from chillwatch_tools.training.runs import LEVELS, SEVERITY_PER_LEVEL

# Writes an input of some multiple of the usual size, and returns the command that takes it.
Preparation = Callable[[Rig, int], Sequence[object]]


def tenfold(what: str, prepare: Preparation) -> Figure:
    def seconds(size: int) -> float:
        with open_rig() as rig:
            return rig.run(*prepare(rig, size)).cpu_seconds

    try:
        usual, large = seconds(1), seconds(10)
    except Unavailable as reason:
        return Figure(what, f"skipped: {reason}")
    return at_most(f"{what}: ten times that against it", large, usual, "{:.1f} s", 10)


def _train(rig: Rig, size: int) -> Sequence[object]:
    """Runs of 14 hours at 2 minutes, as in the laboratory, or `size` times as long."""
    _require_keras()
    folder = rig.folder()
    runs: list[tuple[Fault | None, int, str]] = [
        *((None, 0, role) for role in ("baseline", "baseline", "baseline", "test")),
        *product(FAULTS[:7], LEVELS, ["fault"]),
    ]
    with (folder / "runs.csv").open("w") as file:
        file.write("file,condition,level,role\n")
        for number, (fault, level, role) in enumerate(runs):
            scenario = Scenario(
                fault=fault, severity=SEVERITY_PER_LEVEL * level, interval=120, seed=number % 3
            )
            columns = scenario.write_log(folder / f"{number}.csv", size * 14 * 3600)
            file.write(f"{number}.csv,{fault or 'healthy'},{level},{role}\n")
    return *TOOLS, "train", folder / "runs.csv", "--columns", columns, "--out", "out"


def _require_keras() -> None:
    if not importlib.util.find_spec("keras"):
        raise Unavailable("it needs Keras: pip install '.[train]'")


def _log(rig: Rig, size: int) -> tuple[object, ...]:
    log = rig.folder() / "log.csv"
    scenario = Scenario(interval=60, fault="condenser_fouling", onset=(14 * size - 1) * DAY)
    return log, "--columns", scenario.write_log(log, size * 14 * DAY)


def _baseline(rig: Rig, size: int) -> Sequence[object]:
    return *TOOLS, "baseline", *_log(rig, size), "--out", "baseline.json"


def _columns(rig: Rig, size: int) -> Sequence[object]:
    return *TOOLS, "columns", _log(rig, size)[0]


def _simulate(rig: Rig, size: int) -> Sequence[object]:
    return *TOOLS, "simulate", "--write-log", "log.csv", "--interval", 60, "--days", 14 * size


def _judging(*command: str) -> Preparation:
    def prepare(rig: Rig, size: int) -> Sequence[object]:
        baseline = rig.root / "baseline.json"
        baseline.write_bytes(healthy_baseline())
        return *TOOLS, *command, *_log(rig, size), "--baseline", baseline

    return prepare


def _on_a_plant(*command: str) -> Preparation:
    def prepare(rig: Rig, size: int) -> Sequence[object]:
        site = Site(rig, Broker(rig).port)
        site.poll(steady_server(5 * size), 10.0)
        site.start()
        wait_until(site.is_assessed, pause=0.5)
        return *GATEWAY, *command, "--config", site.config

    return prepare


def _export(rig: Rig, size: int) -> Sequence[object]:
    site = Site(rig, mqtt_port=rig.reserve_port())
    site.fill(7 * size, delivered=True)
    site.poll(steady_server(1), 10.0)
    site.start().stop()
    return *GATEWAY, "export", "--config", site.config, "--out", "samples.csv"


def _fbl(rig: Rig, size: int) -> Sequence[object]:
    rules, data = rig.root / "downtime.rules", rig.root / "downtime.csv"
    rules.write_text(example_text("downtime"))
    rows = np.column_stack(downtime_sample(100 * size, np.random.default_rng(0))).tolist()
    with data.open("w", newline="") as file:
        csv.writer(file).writerows([("loc_risk", "maintenance", "downtime"), *rows])
    return *TOOLS, "fbl", rules, data, "--out", "out"


def _convert(rig: Rig, size: int) -> Sequence[object]:
    _require_keras()
    model = rig.root / "model.keras"
    call = f"save_network({str(model)!r}, {4 * size})"
    rig.run(sys.executable, "-c", f"from {__name__} import save_network; {call}")
    return *TOOLS, "convert", model, "--out", "model.tflite"


def save_network(path: str, depth: int) -> None:
    import keras

    keras.utils.set_random_seed(0)
    layers = [keras.Input((16,))]
    for _ in range(depth):
        layers += [keras.layers.Dense(20, "relu"), keras.layers.Dropout(0.1)]
    keras.Sequential([*layers, keras.layers.Dense(8, "softmax")]).save(path)


def run(quick: bool) -> list[Figure]:
    commands: dict[str, Preparation] = {
        "`columns`, 14 days at 1 min": _columns,
        "`baseline`, 14 days at 1 min": _baseline,
        "`replay`, 14 days at 1 min": _judging("replay"),
        "`report`, 14 days at 1 min": _judging("report", "--out", "report.html"),
        "`simulate`, 14 days at 1 min": _simulate,
        "`check`, 5 chillers": _on_a_plant("check"),
        "`probe`, 5 chillers": _on_a_plant("probe"),
        "`status`, 5 chillers": _on_a_plant("status"),
        "`note`, 5 chillers": _on_a_plant("note", "ch1", "tubes cleaned"),
        "`export`, 7 days at 10 s": _export,
    }
    if not quick:
        commands["`fbl`, 100 points"] = _fbl
        commands["`convert`, 4 layers of 20"] = _convert
        commands["`train`, 32 runs of 14 hours"] = _train
    return [tenfold(what, prepare) for what, prepare in commands.items()]
