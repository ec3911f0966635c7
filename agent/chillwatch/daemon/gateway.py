"""The daemon's loop.

The pollers do the waiting on the sources. All else happens here, on one thread: judge what they
bring, commit it, and only then hand it to the broker. Between cycles it sleeps in one poll() call.
"""

import logging
import math
import os
import select
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from chillwatch.core.errors import InputError, suggestion
from chillwatch.daemon import roster
from chillwatch.daemon.announcer import Announcer
from chillwatch.daemon.chiller import News, WatchedChiller
from chillwatch.daemon.clock import Clock, SystemClock
from chillwatch.daemon.memory import return_freed_memory
from chillwatch.daemon.outbox import Outbox
from chillwatch.daemon.pollers import Poll, Pollers
from chillwatch.daemon.reporter import Reporter, last_will
from chillwatch.daemon.setup import Setup, load_setup
from chillwatch.daemon.systemd import notify, still_working, watchdog_seconds
from chillwatch.publish.births import Births
from chillwatch.publish.publisher import Publisher
from chillwatch.store.requests import Answer, Request
from chillwatch.store.writer import Store

REVIEW_SECONDS = 5.0  # of requests, acknowledgements, status and the watchdog
LAST_POLL_SECONDS = 1.0  # how long a stop waits for the links
PARTING_SECONDS = 2.0
_JUDGING_SHARE = 0.4  # of a cycle

log = logging.getLogger(__name__)


class Gateway:
    """`stop`, `reload` and `attend` may be called from any thread or a signal handler."""

    def __init__(self, config_path: Path, clock: Clock | None = None) -> None:
        self._config_path, self._clock = config_path, clock or SystemClock()
        self._stopping = self._reloading = self._urgent = False
        self._reload_problem: str | None = None
        self._chillers: dict[str, WatchedChiller] = {}
        self._births: Births | None = None
        self._cycle_at = self._review_at = 0.0
        self._review_seconds = min((watchdog_seconds() or math.inf) * 0.4, REVIEW_SECONDS)
        self._counted_to = self._clock.read()[1]
        self._setup = setup = load_setup(config_path)
        gateway = setup.config.gateway
        with ExitStack() as resources:
            self._store = Store(
                gateway.state_dir, setup.config.storage, gateway.poll_interval, still_working
            )
            resources.callback(self._store.close)
            self._wakeups, self.wake_descriptor = os.pipe()
            for descriptor in (self._wakeups, self.wake_descriptor):
                os.set_blocking(descriptor, False)
                resources.callback(os.close, descriptor)
            resources.callback(setattr, self, "wake_descriptor", -1)  # for threads that outlive us
            self._reporter = Reporter(self._store)
            self._announcer = Announcer(gateway.state_dir)
            self._pollers = Pollers(self._clock, self._wake)
            self._outbox = Outbox(self._store, setup.root)
            self._publisher = self._new_publisher(setup)
            resources.callback(self._follow_births, wanted=False)
            self._adopt(setup)
            self._resources = resources.pop_all()

    def stop(self) -> None:
        self._stopping = True
        self._wake()

    def reload(self) -> None:
        self._reloading = True
        self._wake()

    def attend(self) -> None:
        """Look for operators' requests now."""
        self._urgent = True
        self._wake()

    def run(self, parting_seconds: float = PARTING_SECONDS) -> None:
        """Until stopped or the clock ends. The broker then has `parting_seconds` to catch up."""
        with self._resources:
            try:
                self._review()
                return_freed_memory()
                notify("READY=1")
                self._cycle_at = time.monotonic()
                while not self._stopping:
                    self._turn()
            finally:
                notify("STOPPING=1")
                self._pollers.stop(LAST_POLL_SECONDS)
            self._catch_up()
            for chiller in self._chillers.values():
                chiller.pause()
            self._store.commit()
            self._part(parting_seconds)

    def _wake(self) -> None:
        with suppress(OSError):
            os.write(self.wake_descriptor, b"\0")

    def _turn(self) -> None:
        pollers, clock, now = self._pollers, self._clock, time.monotonic()
        if self._reloading:
            self._reload()
        self._conclude_cycle()
        cycle_due = pollers.idle if clock.lockstep else now >= self._cycle_at
        if self._urgent or now >= self._review_at:
            self._review()
        if cycle_due:
            self._begin_cycle()
        self._wait(
            min(
                math.inf if clock.lockstep and not pollers.idle else self._cycle_at,
                pollers.due_at,
                0.0 if self._stopping or self._urgent else self._review_at,
            )
        )

    def _wait(self, until: float, *, flushing: bool = False) -> None:
        publisher = self._publisher
        waiting = self._outbox.waiting
        due_at = publisher.due_at(urgent=waiting or flushing)
        can_send = waiting and publisher.has_room
        seconds = 0.0 if can_send else min(until, due_at) - time.monotonic()
        poller = select.poll()
        poller.register(self._wakeups, select.POLLIN)
        if interest := publisher.interest(urgent=waiting or flushing):
            poller.register(*interest)
        ready = dict(poller.poll(max(seconds, 0.0) * 1000))
        if not (ready or waiting) and time.monotonic() < due_at:
            return
        if ready.pop(self._wakeups, 0):
            os.read(self._wakeups, 4096)
        before = publisher.connected, publisher.problem, self._outbox.problems
        publisher.serve(sum(ready.values()))
        self._urgent |= (publisher.connected, publisher.problem, self._outbox.problems) != before

    def _begin_cycle(self) -> None:
        if not self._clock.advance():
            self._stopping = True
            return
        now, interval = time.monotonic(), self._setup.config.gateway.poll_interval
        if self._clock.lockstep:
            skipped, self._cycle_at = 0, now
        else:
            skipped = int((now - self._cycle_at) / interval)
            self._cycle_at += (skipped + 1) * interval
        progress, monotonic = self._store.progress, self._clock.read()[1]
        progress.uptime += max(monotonic - self._counted_to, 0.0)
        self._counted_to = monotonic
        missed = self._pollers.begin_cycle(interval) + skipped * len(self._chillers)
        progress.counters.missed_polls += missed

    def _conclude_cycle(self) -> None:
        if polls := self._pollers.collect():
            self._judge(polls)
            self._publisher.send()

    def _judge(self, polls: Sequence[Poll]) -> None:
        """A start or a lost link brings hundreds of chillers due at once. Polling goes first."""
        interval, chillers = self._setup.config.gateway.poll_interval, self._chillers
        until = time.monotonic() + _JUDGING_SHARE * max(interval, 1.0)
        self._commit(
            [
                chillers[poll.chiller.id].step(poll.sample, time.monotonic() > until)
                for poll in polls
            ]
        )

    def _catch_up(self) -> None:
        polls = self._pollers.collect(now=True)
        news = [self._chillers[poll.chiller.id].step(poll.sample) for poll in polls]
        if self._chillers:
            self._commit([*news, *(chiller.catch_up() for chiller in self._chillers.values())])

    def _commit(self, news: Sequence[News]) -> None:
        store, outbox, problems = self._store, self._outbox, self._store.problems
        alarms, entries = [], []
        for each in news:
            for event in each.events:
                alarms.append(store.add_alarm(event))
                log.info(
                    "%s: %s alarm %s: %s", each.chiller, event.kind, event.state, event.message
                )
            for entry in each.entries:
                entries.append(store.add_entry(entry))
                log.info("%s: %s: %s", each.chiller, entry.kind, entry.text)
            if each.assessment:
                outbox.retain(f"{each.chiller}/assessment", each.assessment)
        store.commit()
        self._urgent |= store.problems != problems
        outbox.alarms.offer(alarms)
        outbox.log.offer(entries)
        outbox.samples.offer([each.sample for each in news if each.sample])

    def _review(self) -> None:
        self._urgent, self._review_at = False, time.monotonic() + self._review_seconds
        self._publisher.catch_up()
        for number, request in self._store.open_requests():
            self._answer(number, request)
        self._outbox.retry_refused()
        self._follow_births(self._setup.config.mqtt.home_assistant and not self._publisher.retains)
        if self._report():
            self._store.commit()
        if not self._pollers.wedged():
            notify("WATCHDOG=1")

    def _follow_births(self, wanted: bool) -> None:
        login = self._setup.access, self._setup.config.client_id
        if self._births and not (wanted and self._births.login == login):
            self._births.close()
            self._births = None
        if wanted and not self._births:
            self._births = Births(*login, self.attend)
        if self._births and self._births.take():
            self._outbox.repeat_announcements()

    def _answer(self, number: int, request: Request | None) -> None:
        news = []
        try:
            if request is None:
                raise InputError("the running chillwatch does not know this request; restart it")
            chiller = self._chillers.get(request.chiller)
            if chiller is None:
                hint = suggestion(request.chiller, self._chillers)
                raise InputError(f"no chiller {request.chiller!r}{hint}")
            news.append(chiller.catch_up())
            news.append(chiller.obey(request.action, self._clock.read()[0]))
            answer = Answer(True, "done")
        except InputError as error:
            answer = Answer(False, str(error))
        log.info("%s: %s", request, answer.message)
        self._store.answer(number, answer)
        self._commit(news)

    def _report(self, *, online: bool = True, forced: bool = False) -> bool:
        """True if there is news, which should not wait for the next cycle's commit."""
        births = self._births.problem if self._births and self._publisher.connected else None
        problems = [
            *self._pollers.problems(),
            *self._store.problems,
            *filter(None, (self._reload_problem, self._publisher.problem, births)),
            *self._outbox.problems,
        ]
        connected, links = self._publisher.connected, self._pollers.health()
        news = self._reporter.is_news(connected, problems, links) or forced
        if news or self._reporter.heartbeat_is_due:
            if not news and self._setup.config.gateway.poll_interval > 60:
                self._outbox.repeat_retained()
            status = self._reporter.report(
                self._setup,
                self._clock.read()[0],
                online=online,
                connected=connected,
                problems=problems,
                links=links,
            )
            self._outbox.retain_status(status)
        return news

    def _reload(self) -> None:
        self._reloading = False
        notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            setup = load_setup(self._config_path)
            if setup.config.gateway.state_dir != self._setup.config.gateway.state_dir:
                raise InputError(f"{self._config_path}: a new state_dir needs a restart")
            self._adopt(setup)
        except (InputError, OSError) as error:
            problem = f"reload refused, running on as before: {error}"
            if problem == self._reload_problem:  # only a new problem is logged with the report
                log.warning("%s", problem)
            self._reload_problem = problem
        else:
            self._reload_problem = None
            if setup.config.mqtt.password_credential:
                log.info("systemd hands over a changed credential only at a restart")
        self._report(forced=True)
        self._store.commit()
        return_freed_memory()
        notify("READY=1")

    def _adopt(self, setup: Setup) -> None:
        config, wall = setup.config, self._clock.read()[0]
        self._catch_up()
        chillers = roster.plan(setup, self._store, wall, self._chillers)
        try:
            self._store.check_room_for(n for each in config.chillers for n in each.machine.signals)
            self._pollers.use(config, setup.access)
        except InputError as error:
            raise InputError(f"{self._config_path}: {error}") from None
        # Nothing can be refused from here on.
        if setup.root != self._outbox.root or setup.access != self._setup.access:
            self._part(0.0)
            if setup.root != self._outbox.root:
                self._outbox = Outbox(self._store, setup.root)
            self._publisher = self._new_publisher(setup)
        self._setup, self._chillers = setup, chillers
        self._outbox.announce(self._announcer.announce(config), self._announcer.delivered)
        news = [chiller.take_over(wall) for chiller in chillers.values()]
        self._store.progress.forgetful = False  # a chiller that is added from now on is a new one
        self._outbox.keep_only(chillers)
        self._commit([*news, *roster.retire(setup, self._store, wall)])
        self._store.configure(config.storage, config.gateway.poll_interval)
        self._cycle_at = min(self._cycle_at, time.monotonic() + config.gateway.poll_interval)
        log.info("watching %d chiller(s) with model %s", len(chillers), setup.model.name)

    def _new_publisher(self, setup: Setup) -> Publisher:
        will = last_will(self._outbox)
        return Publisher(setup.access, setup.config.client_id, will, self._outbox, self._wake)

    def _part(self, seconds: float) -> None:
        """Let the broker catch up, say that we are offline, and hang up."""
        self._flush(seconds, wait_for_connection=self._clock.lockstep)
        self._report(online=False, forced=True)
        self._flush(0.5, wait_for_connection=False)
        self._publisher.close(politely=not self._outbox.waiting)
        self._report(online=False, forced=True)

    def _flush(self, seconds: float, *, wait_for_connection: bool) -> None:
        deadline, publisher = time.monotonic() + seconds, self._publisher
        while time.monotonic() < deadline and (publisher.connected or wait_for_connection):
            if publisher.idle and not self._outbox.waiting:
                return
            self._wait(deadline, flushing=True)
