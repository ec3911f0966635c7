"""One chiller's baselines on the gateway. Each action returns what to tell the operator."""

import math
import textwrap
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import click

from chillwatch.core.actions import Relearn
from chillwatch.core.baseline import Baseline
from chillwatch.core.errors import InputError
from chillwatch.core.learning import LEARN_SECONDS, LEARN_STEADY_SECONDS, fit_baseline
from chillwatch.core.records import rfc3339
from chillwatch.core.sample import Sample
from chillwatch.site import Site
from chillwatch.store.reader import read_alarms, read_baselines, read_samples, unix_time
from chillwatch.store.records import ChillerState, Origin, StoredBaseline
from chillwatch.store.requests import UseBaseline, add_baseline
from chillwatch.views.summary import summarise_chiller
from chillwatch.views.table import aligned
from chillwatch.views.times import shown

Period = tuple[float, float]

_LEARNING_TAKES = (
    f"at least {LEARN_SECONDS / 86_400:.0f} days and {LEARN_STEADY_SECONDS / 3600:.0f} steady hours"
)


class Baselines:
    def __init__(self, site: Site, state: ChillerState) -> None:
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
        lines += Baseline.decode(stored.content).describe().splitlines()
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
        for raised, cleared in () if force else self._alarmed({"fault"}):
            if raised < until and cleared > since:
                end = shown(cleared) if cleared < math.inf else "now"
                raise InputError(
                    f"a fault alarm was active from {shown(raised)} until {end}, and the fault "
                    "would be learned as healthy; choose another period, or give --force"
                )
        note = f"From {shown(since)} until {shown(min(until, time.time()))}."
        return self._adopt(self._fit([(since, until)], None), "refit", note)

    def extend(self, since: float, until: float, *, force: bool) -> str:
        """By default on all that has been logged since the baseline was made."""
        if self._in_use is None:
            raise InputError("no baseline is in use, so there is none to extend")
        if since == -math.inf:
            since = unix_time(self._in_use.created)
        note = f"{self._in_use.id}, with the log from {shown(since)}."
        periods = []
        for raised, cleared in () if force else self._alarmed({"fault", "uncertainty"}):
            if raised < until and cleared > since:
                periods.append((since, raised))
                since = cleared
        if periods:
            click.echo(f"{self._name}: leaving out the times when an alarm was active.", err=True)
        periods.append((since, until))
        extended = self._fit(periods, Baseline.decode(self._in_use.content))
        return self._adopt(extended, "extended", note)

    def relearn(self) -> str:
        told = self._site.ask(self._name, Relearn(), f"{self._name} is learning anew")
        return f"{told}\n  That takes {_LEARNING_TAKES}.{self._way_back()}"

    def restore(self, wanted: str | None) -> str:
        if wanted:
            return self._use(self._named(wanted))
        earlier = self._stored[: self._stored.index(self._in_use)] if self._in_use else self._stored
        if not earlier:
            raise InputError("there is no earlier baseline; see `chillwatch baseline list`")
        return self._use(earlier[-1])

    def _named(self, prefix: str) -> StoredBaseline:
        found = [each for each in self._stored if each.id.startswith(prefix.casefold())]
        if len(found) != 1:
            how_many = "several baselines begin" if found else "no baseline begins"
            raise InputError(f"{how_many} with {prefix!r}; see `chillwatch baseline list`")
        return found[0]

    def _alarmed(self, kinds: Collection[str]) -> list[Period]:
        """When each alarm of these kinds was active, in the order of raising."""
        periods: dict[str, Period] = {}
        for event in read_alarms(self._site.state_dir, self._name):
            if event.kind in kinds:
                wall = unix_time(event.time)
                raised, _ = periods.get(event.alarm, (wall, wall))
                periods[event.alarm] = raised, wall if event.state == "cleared" else math.inf
        return sorted(periods.values())

    def _fit(self, periods: Sequence[Period], extending: Baseline | None) -> Baseline:
        click.echo(f"{self._name}: reading the log...", err=True)
        machine = self._state.machine
        return fit_baseline(machine, (self._run(*period) for period in periods), extending)

    def _run(self, since: float, until: float) -> Iterator[Sample]:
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
        told = self._site.ask(self._name, UseBaseline(stored.id), done)
        lines = Baseline.decode(stored.content).describe().splitlines()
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
