"""Put pages together. They have no script and load nothing; Jinja escapes every value."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from chillwatch import __version__
from chillwatch.core.audit.findings import plant_findings, tell_gain
from chillwatch.core.energy.use import rate_in_parts
from chillwatch.core.machine.signals import signal_named
from chillwatch.core.records import VERDICTS, Entry
from chillwatch.store.reader import unix_time
from chillwatch.views import charts, energy, plant, problems, wording
from chillwatch.views.coverage import foundation, reach
from chillwatch.views.episodes import Episode
from chillwatch.views.history import History
from chillwatch.views.panels import Panels
from chillwatch.views.plant import Line
from chillwatch.views.problems import Card, Figure
from chillwatch.views.standing import Seen, standing
from chillwatch.views.statuses import LOOKS, concern, rank
from chillwatch.views.units import Units
from chillwatch.views.verdict import decide

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'"
MOST_EPISODES = 10  # of each kind that have ended
MOST_ENTRIES = 10  # of each kind, apart from notes
MOST_NOTES = 50
MOST_LINES = 2000


class Sheet(NamedTuple):
    """One chiller's part of a page."""

    html: Markup
    line: Line


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    for name in ("capital", "counted", "kwh", "lasting", "number", "percent"):
        templates.filters[name] = getattr(wording, name)
    templates.filters["signal"] = lambda name: signal_named(name).label
    templates.globals |= {
        "version": __version__,
        "policy": POLICY,
        "looks": LOOKS,
        "most_lines": MOST_LINES,
        "concern": concern,
        "energy": energy,
        "rate_in_parts": rate_in_parts,
        "tell_gain": tell_gain,
        "problems": problems,
        "totals": plant.totals,
        "largest_findings": plant.largest_findings,
        "box": f"0 0 {charts.WIDTH} {charts.HEIGHT}",
    }
    return templates


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def report(sheets: Sequence[Sheet], units: Units) -> str:
    """Of several chillers, it opens with their list."""
    named = ((each.line.standing, each.line.audit.duty) for each in sheets)
    together = plant_findings({row.name or row.chiller: duty for row, duty in named})
    return render("report.html", sheets=sheets, units=units, together=together)


def unpolled(chiller: str) -> Sheet:
    return Sheet(Markup(), plant.unpolled("", chiller))


def sheet(history: History, units: Units, anchor: str = "") -> Sheet:
    """`anchor` keeps its ids apart from those of other chillers on the page."""
    bins, plotter = history.bins, charts.Plotter(history.bins, history.calendar)
    panels, cards = Panels(history, plotter, units), decide(history)
    # Verdicts lie lowest in the stack.
    statuses = sorted((s for s in LOOKS if history.seconds[s]), key=lambda s: s not in VERDICTS)
    lanes: dict[str, list[tuple[float, float]]] = {}
    for episode in history.episodes:
        spans = lanes.setdefault(concern(episode.told.kind, episode.told.cause), [])
        spans.append((episode.start, min(episode.end, bins.end)))
    noted = energy.noted(
        history.log, history.days, history.machine, history.tariff, history.calendar
    )
    log = [noted[each] for each in _latest_entries(history)]
    line = _line(history, cards[0], anchor)
    html = render(
        "chiller.html",
        anchor=anchor,
        history=history,
        when=history.calendar.when,
        units=units,
        traits=list(_traits(history, units)),
        cards=cards,
        standing=line.standing,
        figures=list(_period_figures(history, units)),
        reach=reach(history),
        baseline=list(foundation(history, units)),
        time_ticks=plotter.time_ticks(),
        pins={
            each.entry: (number, plotter.percent(max(unix_time(each.entry.time), bins.start)))
            for number, each in enumerate((e for e in log if e.entry.kind == "note"), 1)
        },
        stack=plotter.stack({name: history.statuses.shares(name, bins) for name in statuses}),
        energy_panels=list(filter(None, (panels.power(), panels.cumulative()))),
        months={} if history.calendar.elapsed else energy.by_month(history.period_days),
        log=log,
        symptoms=panels.symptoms(),
        diagnosis=list(panels.diagnosis()),
        lanes={
            name: plotter.spans(spans)
            for name, spans in sorted(lanes.items(), key=lambda lane: rank(lane[0]))
        },
        episodes=list(_latest_episodes(history)),
        usable=panels.usable(),
    )
    return Sheet(Markup(html), line)


def _line(history: History, verdict: Card, anchor: str) -> Line:
    row = standing(history.gateway, history.chiller, Seen.of(history.latest))
    row.name = history.machine.name
    if verdict.tone == "healthy" and rank(row.worst) > rank("unassessed"):
        row.worst = "healthy"  # a period often ends at night
    row.worsen(verdict.tone)
    if history.silent_seconds > wording.DAY:
        row.worsen("stale")
    capacity = history.machine.capacity
    return Line(row, f"#{anchor}", verdict.headline, capacity, history.period_days, history.audit)


def _latest_entries(history: History) -> Iterator[Entry]:
    left = Counter(entry.kind for entry in history.entries)
    for entry in history.entries:
        left[entry.kind] -= 1
        if left[entry.kind] < (MOST_NOTES if entry.kind == "note" else MOST_ENTRIES):
            yield entry


def _latest_episodes(history: History) -> Iterator[Episode]:
    ended = Counter[str]()
    for episode in history.episodes:
        ended[episode.told.kind] += not episode.standing
        if ended[episode.told.kind] <= MOST_EPISODES:
            yield episode


def _traits(history: History, units: Units) -> Iterator[str]:
    machine = history.machine
    if machine.name:
        yield history.chiller
    if machine.capacity:
        yield units.capacity(machine.capacity)
    kind = (machine.condenser and f"{machine.condenser}-cooled", machine.compressor)
    yield from filter(None, (" ".join(filter(None, kind)), machine.refrigerant))
    if machine.circuits:
        yield f"circuits {wording.listed(machine.circuits)}"


def _period_figures(history: History, units: Units) -> Iterator[Figure]:
    total, tariff = energy.summed(history.period_days), history.tariff
    if total and total.kwh is not None:
        hours = f"{total.running_hours:,.0f} h running"
        cost = energy.tell_cost(total.kwh, tariff)
        yield Figure("Energy", wording.kwh(total.kwh), f"{cost}; {hours}" if cost else hours)
    if total and total.cop and total.kw_per_ton:
        both = f"COP {total.cop:.2f}", f"{total.kw_per_ton:.2f} kW/ton"
        yield Figure("Efficiency", both[units.us], both[not units.us])
    if total and total.excess_percent is not None:
        detail = "of motor current"
        if total.excess_kwh is not None:
            cost = energy.tell_cost(total.excess_kwh, tariff, signed=True)
            detail = "; ".join(filter(None, (wording.kwh(total.excess_kwh, signed=True), cost)))
        yield Figure("Excess power", energy.tell_percent(total), detail)
    yield Figure("Assessed", wording.percent(history.assessed_share), "of the time not stopped")
