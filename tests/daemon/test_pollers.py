import threading

import pytest

from chillwatch.config import load_config
from chillwatch.daemon.clock import SystemClock
from chillwatch.daemon.pollers import Pollers
from chillwatch.sources.modbus.link import open_links
from tests.support.modbus import FakeDevice, wait_for


@pytest.fixture
def polled_here(site, monkeypatch):
    """Runs one cycle of the site's config, and says whether it held up the caller."""
    monkeypatch.setattr("chillwatch.daemon.pollers.PROMPT_SECONDS", 60)
    threads = []

    class Witness(SystemClock):
        def read(self):
            threads.append(threading.current_thread())
            return super().read()

    pollers = Pollers(Witness(), lambda: None)
    site.stack.callback(pollers.stop, 5)

    def cycle():
        pollers.use(open_links(load_config(site.config).chillers))
        threads.clear()
        pollers.begin_cycle()
        wait_for(lambda: not pollers.awaited)
        assert list(pollers.collect())
        wait_for(lambda: pollers.idle)
        return threading.current_thread() in threads

    return cycle


def test_a_lone_link_holds_up_the_loop_only_once_when_it_falls_silent(site, polled_here):
    site.configure(tables=site.chiller("ch1", timeout=1.0))
    assert [polled_here(), polled_here()] == [False, True]
    answer, site.device.behave = site.device.behave, lambda asked, body: None
    assert [polled_here(), polled_here()] == [True, False]
    site.device.behave = answer
    assert [polled_here(), polled_here()] == [False, True]


def test_a_link_with_a_long_timeout_or_a_neighbour_never_does(site, polled_here):
    site.configure(tables=site.chiller("ch1", timeout=1.5))
    assert not any(polled_here() for _ in range(3))
    other = site.stack.enter_context(FakeDevice()).listen()
    site.configure(tables=site.chiller("ch1", timeout=1) + site.chiller("ch2", 1, other.link, 1))
    assert not any(polled_here() for _ in range(3))
