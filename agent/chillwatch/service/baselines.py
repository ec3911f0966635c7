"""One chiller's baselines on the gateway. Each action returns what to tell the operator."""

import math
import textwrap
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import click

from chillwatch.core.alarms.actions import Relearn
from chillwatch.core.baseline.following import LEARN_SECONDS, LEARN_STEADY_SECONDS
from chillwatch.core.baseline.from_logs import fit_baseline
from chillwatch.core.baseline.stored import Baseline
from chillwatch.core.errors import InputError
from chillwatch.core.migrations.opening import open_baseline
from chillwatch.core.records import rfc3339
from chillwatch.core.rows import BLOCK_ROWS, Rows, Sample
from chillwatch.service.doubt import Period, alarmed, doubtful, without
from chillwatch.site import Site
from chillwatch.store.reader import read_alarms, read_baselines, read_samples, unix_time
from chillwatch.store.records import ChillerState, Origin, StoredBaseline
from chillwatch.store.requests import UseBaseline, add_baseline
from chillwatch.views.summary import summarise_chiller
from chillwatch.views.table import aligned
from chillwatch.views.times import shown

_IN_DOUBT = (
    "an alarm was active, or a fault may have pushed it out of its range; "
    "give --force if you know that it was sound"
)
_LASTING_SECONDS = 6 * 3600.0
_LEARNING_TAKES = (
    f"at least {LEARN_SECONDS / 86_400:.0f} days and {LEARN_STEADY_SECONDS / 3600:.0f} steady hours"
)


class Baselines:
    def __init__(self, site: Site, state: ChillerState, by: str) -> None:
        self._by = by
        self._site, self._state, self._name = site, state, state.id
        self._summary = summarise_chiller(state)
        self._stored = read_baselines(site.state_dir, state.id)
        self._in_use = next((each for each in self._stored if each.id == state.baseline), None)

    def brief(self) -> str:
        summary = self._summary
        if self._in_use:
            return f"{self._name}: baseline {self._in_use.id}; {summary.outside}."
        if summary.lacking:
            return f"{self._name}: no baseline; it needs {', '.join(summary.lacking)}."
        return f"{self._name}: learning {summary.progress}."

    def show(self, wanted: str | None, out: Path | None) -> str:
        stored = self._named(wanted) if wanted else self._in_use
        if stored is None:
            if out:
                raise InputError("no baseline is in use, so there is none to save")
            return f"{self.brief()}\n  Learning takes {_LEARNING_TAKES}."
        lines = [f"Origin: {stored.origin}, {shown(stored.created)}. {stored.note}".rstrip()]
        lines += open_baseline(stored.content).describe().splitlines()
        if stored is self._in_use:
            lines.append(f"In use: {self._summary.outside}.")
        if out:
            self._site.output(out).write_bytes(stored.content)
            lines.append(f"Wrote {out}.")
        return f"{self._name}: baseline {stored.id}\n{_indented(lines)}"

    def history(self) -> str:
        rows = [
            (
                each.id,
                "in use" * (each is self._in_use),
                shown(each.created),
                each.origin,
                each.note,
            )
            for each in self._stored
        ]
        return "\n".join((f"{self._name}:" + " no baseline yet" * (not rows), *aligned(rows)))

    def refit(self, since: float, until: float, *, force: bool) -> str:
        for raised, cleared in (
            () if force else alarmed(read_alarms(self._site.state_dir, self._name))
        ):
            if raised < until and cleared > since:
                end = shown(cleared) if cleared < math.inf else "now"
                raise InputError(
                    f"an alarm was active from {shown(raised)} until {end}, and what it found "
                    "would be learned as healthy; choose another period, or give --force"
                )
        note = f"From {shown(since)} until {shown(min(until, time.time()))}."
        return self._adopt(self._fit((since, until), None, force), "refit", note)

    def extend(self, since: float, until: float, *, force: bool) -> str:
        """By default on all that has been logged since the baseline was made."""
        if self._in_use is None:
            raise InputError("no baseline is in use, so there is none to extend")
        if since == -math.inf:
            since = unix_time(self._in_use.created)
        note = f"{self._in_use.id}, with the log from {shown(since)}."
        extended = self._fit((since, until), open_baseline(self._in_use.content), force)
        return self._adopt(extended, "extended", note)

    def relearn(self, *, force: bool) -> str:
        for alarm in () if force else self._state.alarms:
            if alarm.kind != "data":
                raise InputError(
                    f"its {alarm.fault or alarm.kind} alarm is active, and what that found would "
                    "be learned as healthy; wait until it clears, or give --force"
                )
        if not force and self._in_use and self._is_in_doubt():
            raise InputError(f"it has not been healthy lately: {_IN_DOUBT}")
        action = Relearn(force, by=self._by)
        told = self._site.ask(self._name, action, f"{self._name} is learning anew")
        return f"{told}\n  That takes {_LEARNING_TAKES}.{self._way_back()}"

    def _is_in_doubt(self) -> bool:
        periods, last = doubtful(self._site.state_dir, self._name), self._state.assessment
        now = unix_time(last.time) if last else 0.0
        return any(end == math.inf and now - start > _LASTING_SECONDS for start, end in periods)

    def restore(self, wanted: str | None) -> str:
        if wanted:
            return self._use(self._named(wanted))
        by_id = {each.id: each for each in self._stored}
        older = self._stored[: self._stored.index(self._in_use)] if self._in_use else self._stored
        earlier = [by_id[name] for name in self._state.earlier if name in by_id] or older
        if not earlier:
            raise InputError("there is no earlier baseline; see `chillwatch baseline list`")
        return self._use(earlier[-1])

    def _named(self, prefix: str) -> StoredBaseline:
        found = [each for each in self._stored if each.id.startswith(prefix.casefold())]
        if len(found) != 1:
            how_many = "several baselines begin" if found else "no baseline begins"
            raise InputError(f"{how_many} with {prefix!r}; see `chillwatch baseline list`")
        return found[0]

    def _fit(self, period: Period, extending: Baseline | None, force: bool) -> Baseline:
        click.echo(f"{self._name}: reading the log...", err=True)
        periods = without(period, [] if force else doubtful(self._site.state_dir, self._name))
        left_out = f"some hours were left out: {_IN_DOUBT}" * (periods != [period])
        try:
            runs = (self._run(*each) for each in periods)
            baseline = fit_baseline(self._state.machine, runs, extending)
        except InputError as error:
            raise InputError("; ".join(filter(None, (str(error), left_out)))) from None
        if left_out:
            click.echo(f"{self._name}: {left_out}.", err=True)
        return baseline

    def _run(self, since: float, until: float) -> Iterator[Rows]:
        samples = self._samples(since, until)
        while block := list(islice(samples, BLOCK_ROWS)):
            yield Rows.polled(self._state.machine.signals, block)

    def _samples(self, since: float, until: float) -> Iterator[Sample]:
        for sample in read_samples(self._site.state_dir, self._name, since, until):
            wall = unix_time(sample.time)
            values = {name: value for name, value in sample.values.items() if value is not None}
            yield Sample(wall, wall, values, sample.quality)

    def _adopt(self, baseline: Baseline, origin: Origin, note: str) -> str:
        content = baseline.encode()
        stored = StoredBaseline.of(self._name, content, rfc3339(time.time()), origin, note)
        add_baseline(self._site.state_dir, stored)
        return self._use(stored)

    def _use(self, stored: StoredBaseline) -> str:
        if self._in_use and stored.id == self._in_use.id and not self._site.overview.open_requests:
            return f"{self._name} uses baseline {stored.id} already."
        done = f"{self._name} uses baseline {stored.id}"
        told = self._site.ask(self._name, UseBaseline(stored.id, self._by), done)
        lines = open_baseline(stored.content).describe().splitlines()
        if any(alarm.kind != "data" for alarm in self._state.alarms):
            lines.append("Its alarms clear after some steady hours within this baseline.")
        return f"{told}\n{_indented(lines)}{self._way_back()}"

    def _way_back(self) -> str:
        if self._in_use is None:
            return ""
        return f"\n  To undo: chillwatch baseline restore {self._name} {self._in_use.id}"


def _indented(lines: Sequence[str]) -> str:
    wrapper = textwrap.TextWrapper(100, initial_indent="  ", subsequent_indent="    ")
    return "\n".join(map(wrapper.fill, lines))
