"""A running daemon on a disk that is corrupt, full or shared with a careless reader."""

import resource
import sqlite3
import time
from contextlib import closing
from itertools import cycle

from chillwatch.daemon.clock import SystemClock
from chillwatch.daemon.gateway import Gateway
from chillwatch.store.reader import read_samples
from tests.support.gateway import BRISK, START, moments, stop
from tests.support.modbus import wait_for

YEAR = 365 * 86_400


def test_a_corrupt_database_is_moved_aside_and_reported(site):
    site.state.mkdir()
    garbage = b"not a database " * 1000
    (site.state / "chillwatch.db").write_bytes(garbage)
    subscriber = site.broker.start().subscribe()
    site.start()
    (problem,) = subscriber.wait("/status")["problems"]
    (aside,) = site.state.glob("*.corrupt-*")
    assert aside.name in problem
    assert aside.read_bytes() == garbage
    site.wait_for_samples()


def test_when_no_write_succeeds_alarms_are_still_published_and_stored_afterwards(site):
    subscriber = site.broker.start().subscribe()
    daemon = site.start()
    subscriber.wait("/sample")
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    subscriber.wait("/status", lambda status: "cannot write" in " ".join(status["problems"]))
    site.break_sensor()
    alarm = subscriber.wait("/alarm")
    assert site.count("alarms") == 0
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, limits)
    wait_for(lambda: site.rows("SELECT id FROM alarms") == [(alarm["id"],)])
    stop(daemon)
    assert site.rows("SELECT max(seq) FROM samples") == [(site.count(),)]


def test_a_start_on_a_full_disk_publishes(site):
    site.simulate(moments(3))
    subscriber = site.broker.start().subscribe()
    site.break_sensor()
    daemon = site.start(limit="--fsize=0:unlimited")
    assert "cannot write" in subscriber.wait("/status")["problems"][0]
    subscriber.wait("/alarm")
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    stop(daemon)
    assert subscriber.seqs()[:4] == [1, 2, 3, 4]
    assert site.rows("SELECT max(seq), 1 FROM samples") == [(site.count(), site.count("alarms"))]


def test_on_a_small_disk_the_oldest_samples_go_and_are_counted(site):
    site.configure(chillers=40, interval=0.005)
    subscriber = site.broker.start().subscribe()
    subscriber.client.unsubscribe("chillwatch/#")
    subscriber.client.subscribe([("chillwatch/+/status", 1), ("chillwatch/+/+/alarm", 1)])
    daemon = site.start(**BRISK)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (400_000, 400_000))
    status = subscriber.wait("/status", lambda status: status["counters"]["thinned_samples"])
    assert any("disk is nearly full" in problem for problem in status["problems"])
    site.break_sensor()
    wait_for(lambda: len(subscriber.payloads("/alarm")) >= 40)
    stop(daemon)
    counters = site.status.counters
    assert site.count() == counters.samples - counters.thinned_samples - counters.dropped_samples
    assert site.rows("SELECT count(*) FROM samples WHERE seq = 1") == [(0,)]
    assert site.count("alarms") == 40


def test_an_open_query_stops_no_write_and_the_wal_shrinks_afterwards(site):
    wal, sizes = site.state / "chillwatch.db-wal", []

    def story():
        yield from moments(10)
        with closing(sqlite3.connect(site.state / "chillwatch.db")) as reader:
            query = reader.execute("SELECT * FROM samples")
            query.fetchone()
            yield from moments(1500, start=10)
            sizes.append(wal.stat().st_size)
            query.close()
        yield from moments(10, start=1510)
        sizes.append(wal.stat().st_size)

    site.simulate(story())
    assert site.count() == 1520
    assert sizes[0] > 1_500_000 > 700_000 > sizes[1]


def test_clock_steps_disturb_no_order_or_delay_and_purge_nothing(site):
    def story():
        for number, (wall, monotonic) in enumerate(moments(3600)):
            site.break_sensor(number >= 1199)
            yield wall + (0, -3600, YEAR)[number // 1200], monotonic

    site.configure(interval=10, rest="[storage]\nthin_after_days = 1\nkeep_days = 2")
    site.simulate(story())
    assert site.rows("SELECT seq FROM samples") == [(seq,) for seq in range(1, 3601)]
    assert site.rows("SELECT time FROM alarms") == site.rows(
        "SELECT time FROM samples WHERE seq = 1202"
    )
    lived_twice = read_samples(site.state, "ch1", START + 11_990, START + 12_000)
    assert [sample.seq for sample in lived_twice] == [1200, 1560]


def test_the_polling_rate_ignores_the_wall_clock(site):
    """The real loop, under a wall clock that leaps back and forth at every reading."""
    leaps, began = cycle((0, -3600, YEAR)), []

    class Leaping(SystemClock):
        def read(self):
            return time.time() + next(leaps), time.monotonic()

        def advance(self):
            began.append(time.monotonic())
            return len(began) <= 20

    Gateway(site.config, Leaping()).run()
    assert began[-1] - began[0] > 19 * 0.02
    assert site.count() + site.status.counters.missed_polls >= 20
