"""Put pages together. They have no script and load nothing; Jinja escapes every value."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from chillwatch import __version__
from chillwatch.core.audit.findings import plant_findings, tell_gain
from chillwatch.core.energy import use
from chillwatch.store.reader import unix_time
from chillwatch.views import charts, energy, plant, problems, wording
from chillwatch.views.coverage import foundation, reach
from chillwatch.views.history import History
from chillwatch.views.panels import Panels
from chillwatch.views.plant import Line
from chillwatch.views.problems import Figure
from chillwatch.views.retelling import retold
from chillwatch.views.standing import standing
from chillwatch.views.statuses import LOOKS, concern, signal_label
from chillwatch.views.units import Units
from chillwatch.views.verdict import decide

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'"
MOST_OF_A_KIND, MOST_NOTES = 10, 50  # of ended alarms and of entries in the log
MOST_LINES = 2000

T = TypeVar("T")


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
    for name in ("capital", "counted", "few", "kwh", "lasting", "number", "percent"):
        templates.filters[name] = getattr(wording, name)
    templates.filters["signal"] = signal_label
    templates.globals |= {"energy": energy, "plant": plant, "problems": problems, "use": use}
    templates.globals |= {"version": __version__, "policy": POLICY, "most_lines": MOST_LINES}
    templates.globals |= {"looks": LOOKS, "concern": concern, "tell_gain": tell_gain}
    templates.globals["box"] = f"0 0 {charts.WIDTH} {charts.HEIGHT}"
    return templates


def render(template: str, units: Units, **values: Any) -> str:
    usual = {"units": units, "say": partial(retold, units=units)}
    return _templates().get_template(template).render(usual | values)


def report(sheets: Sequence[Sheet], units: Units) -> str:
    """Of several chillers, it opens with their list."""
    lines = [each.line for each in sheets]
    together = plant_findings({line.standing.title: line.audit.duty for line in lines})
    return render("report.html", units, sheets=sheets, lines=lines, together=together)


def unpolled(chiller: str) -> Sheet:
    return Sheet(Markup(), Line(standing("", chiller, None), headline="Nothing is stored"))


def sheet(
    history: History, units: Units, anchor: str = "", link: Callable[[str, str], str] | None = None
) -> Sheet:
    """`anchor` keeps its ids apart from other chillers'. `link` leads to the page of some dates."""
    bins, calendar = history.bins, history.calendar
    plotter = charts.Plotter(bins, calendar, link or (lambda first, _: f"#{anchor}d{first}"))
    cards, entries = decide(history), history.log[::-1]
    log = list(_latest(entries, lambda each: each.entry.kind))
    notes = [each.entry for each in reversed(log) if each.entry.kind == "note"]
    episodes = list(_latest(history.episodes, lambda each: "" if each.standing else each.told.kind))
    spans = [(max(each.start, bins.start), min(each.end, bins.end)) for each in episodes]
    html = render(
        "chiller.html",
        units,
        say=partial(retold, units=units, calendar=calendar),
        anchor=anchor,
        period_link=link,
        history=history,
        when=calendar.when,
        traits=list(_traits(history, units)),
        cards=cards,
        figures=list(_period_figures(history, units)),
        reach=reach(history),
        baseline=" ".join(foundation(history)),
        time_ticks=plotter.time_ticks(),
        pins={
            each: (number, plotter.percent(max(unix_time(each.time), bins.start)))
            for number, each in enumerate(notes, 1)
        },
        marks=[
            (each, [*map(plotter.percent, span)], [*map(calendar.date, span)])
            for each, span in zip(episodes, spans, strict=True)
        ],
        panels=Panels(history, plotter, units),
        log=log,
    )
    facts = cards[0].headline, history.machine.capacity, history.period_days, history.audit
    return Sheet(Markup(html), Line(history.standing, f"#{anchor}", *facts))


def _latest(items: Iterable[T], kind: Callable[[T], str]) -> Iterator[T]:
    """They come newest first. Those of no kind are all kept."""
    counts = Counter[str]()
    for each in items:
        counts[own := kind(each)] += 1
        if not own or counts[own] <= (MOST_NOTES if own == "note" else MOST_OF_A_KIND):
            yield each


def _traits(history: History, units: Units) -> Iterator[str]:
    machine = history.machine
    if machine.name:
        yield history.standing.chiller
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
        yield Figure("Power against healthy", energy.tell_percent(total), detail)
    yield Figure("Assessed", wording.percent(history.assessed_share), "of the time not stopped")
