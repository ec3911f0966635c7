import json
import shutil

import pytest

from chillwatch.core.diagnosis.coverage import coverage
from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import Machine
from chillwatch.model.bundle import LOOKUP, NETWORK, load_bundle
from chillwatch.model.manifest import FORMAT, MANIFEST
from chillwatch.shipped import default_bundle
from chillwatch_tools.simulate.scenario import Scenario


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(default_bundle(), tmp_path / "bundle")


def test_the_shipped_bundle_is_small():
    assert sum(path.stat().st_size for path in default_bundle().iterdir()) < 1_000_000


def test_it_says_what_each_sensor_mix_cannot_do():
    model = load_bundle(default_bundle())
    basic, full = (coverage(model, Machine(Scenario(sensors=s).signals)) for s in ("basic", "full"))
    assert basic.noticed == ("excess_oil",) and full.noticed == full.invisible == ()
    assert ("refrigerant_overcharge", "condenser_fouling") in set(basic.alike) - set(full.alike)
    assert coverage(model, Machine(("power",))).diagnosable == ()


@pytest.mark.parametrize("name", [MANIFEST, NETWORK, LOOKUP])
def test_a_truncated_file_is_refused_by_name(bundle, name):
    content = (bundle / name).read_bytes()
    (bundle / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=f"{name}.*damaged"):
        load_bundle(bundle)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda m: m.update(format=FORMAT + 1, novelty=1), "needs a newer chillwatch"),
        (lambda m: m["inputs"].append("score:novel"), "no network input 'score:novel'"),
        (lambda m: m["inputs"].pop(), "network takes"),
        (lambda m: m.update(classes=[c + "?" for c in m["classes"]]), "must be 'healthy'"),
        (lambda m: m["self_test"].update(mean=[0.5] * len(m["classes"])), "self-test failed"),
        (lambda m: m["self_test"].update(input=[0.5]), "self-test cannot run"),
        (lambda m: m["thresholds"].update(name=7), "thresholds.name"),
    ],
)
def test_a_mismatched_manifest_is_refused(bundle, edit, cause):
    manifest = json.loads((bundle / MANIFEST).read_text())
    edit(manifest)
    (bundle / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=cause):
        load_bundle(bundle)


def test_an_oversize_file_is_refused(bundle):
    with (bundle / NETWORK).open("ab") as file:
        file.truncate(20_000_000)
    with pytest.raises(InputError, match="limit"):
        load_bundle(bundle)
