import pytest

from chillwatch.sources.modbus import link
from tests.support.modbus import fake_device


@pytest.fixture(params=["tcp", "rtu+tcp", "serial"])
def fake(request, tmp_path):
    with fake_device(request.param, tmp_path) as fake:
        yield fake


@pytest.fixture(autouse=True)
def _brief_doubt(request, monkeypatch):
    """Or each first RTU poll would listen for a second."""
    if "second_master" not in request.module.__name__:
        monkeypatch.setattr(link, "_DOUBT_SECONDS", 0.01)
