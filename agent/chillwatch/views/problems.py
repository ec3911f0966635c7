"""A standing alarm as a manager asks about it: what is wrong, how sure, the cost, what to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from chillwatch.core.alarms.messages import CHECK_FIRST, fault_label, moved
from chillwatch.core.energy.use import tell_rate
from chillwatch.core.records import AlarmEvent, Candidate, Severity, Symptom, Waste
from chillwatch.store.reader import unix_time
from chillwatch.views import energy
from chillwatch.views.episodes import Episode
from chillwatch.views.history import History, distance
from chillwatch.views.standing import WORTH_NAMING, by
from chillwatch.views.statuses import LOOKS, cause_label, concern, rank, signal_label, sureness
from chillwatch.views.wording import DAY, capital, few, in_circuit, listed, number

COST = "What it costs"
_FRESH_SECONDS = 7 * DAY
_STILL_THERE = 0.5  # of the way to the edge of a symptom's healthy band


class Figure(NamedTuple):
    label: str
    value: str
    detail: str = ""


@dataclass
class Card:
    tone: str  # a key of LOOKS
    headline: str
    sentences: list[str]
    advice: str = ""
    figures: list[Figure] = field(default_factory=list)
    seen: Sequence[Symptom] = ()
    witnesses: Sequence[Symptom] = ()


def title(event: AlarmEvent) -> str:
    if event.kind == "uncertainty":
        return in_circuit(LOOKS["uncertain"].label, event.circuit)
    if event.cause.startswith("sensor:") and len(event.signals) > 1:
        return in_circuit(f"{len(event.signals)} readings not usable", event.circuit)
    cause = (
        "unwatched" if event.cause.startswith("unwatched:") else event.cause
    )  # its gist says why
    return cause_label(event.fault or cause, event.circuit)


def gist(event: AlarmEvent) -> str:
    """An event of the first release has only its message."""
    if event.cause.startswith("sensor:") and event.state != "cleared" and event.signals[3:]:
        return f"Cannot trust {few([signal_label(name) for name in event.signals])}."
    return f"{(event.summary or event.message).removesuffix('.')}."


def guesses(candidates: Sequence[Candidate], but: str | None = None) -> str:
    worthy = (each for each in candidates if each.probability > WORTH_NAMING and each.fault != but)
    return listed([f"{fault_label(e.fault)} ({sureness(e.probability)})" for e in worthy], "or")


def advice(event: AlarmEvent) -> str:
    """Reads on after "Check"."""
    if event.advice or event.kind == "data":
        return event.advice
    unexplained = "the sensors behind these readings, and any recent service"
    return CHECK_FIRST[event.fault] if event.fault else unexplained


def how_sure(event: AlarmEvent, day: str) -> Figure | None:
    own = next((each for each in event.candidates if each.fault == event.fault), None)
    if own is None or own.probability <= WORTH_NAMING:
        return None
    return Figure("How sure", capital(sureness(own.probability)), f"as of {day}")


def cause_unclear(causes: str) -> Figure:
    detail = f"perhaps {causes}" if causes else "the change itself has held"
    return Figure("How sure", "Cause unclear", detail)


def how_bad(severity: Severity) -> Figure:
    interval = f"severity, probably {severity.low} to {severity.high}"
    if later := severity.in_a_month:
        interval += f"; about {later.mean} in a month ({later.low} to {later.high})"
    return Figure("How bad", f"{severity.mean} of 100", interval)


def cost(waste: Waste | None, excess_kw: float | None) -> Figure | None:
    if waste and waste.kwh_a_year > 0:
        return Figure(COST, tell_rate(waste), f"{energy.tell_wasted(waste)} so far")
    return Figure(COST, f"{excess_kw:.1f} kW", "of excess power") if excess_kw else None


def problems(history: History) -> list[Card]:
    """News comes first, so that an old alarm never hides a new one."""

    def urgency(episode: Episode) -> tuple[float, ...]:
        told, waste = episode.told, episode.active and episode.active.waste
        order = rank(concern(told.kind, told.cause)), -waste.kwh_a_year if waste else 0
        old = history.bins.end - unix_time(told.time) > _FRESH_SECONDS
        return told.kind == "data", old and told.kind != "data", *order, -episode.start

    standing = sorted((each for each in history.episodes if each.standing), key=urgency)
    return [_card(episode, history) for episode in standing]


def _symptoms_now(told: AlarmEvent, history: History) -> Sequence[Symptom]:
    """The alarm's own symptoms, as they were last measured."""
    judged = history.judged
    if judged is None or judged.time < unix_time(told.time):
        return told.symptoms
    if not told.symptoms:  # an event of the first release
        return moved(judged.symptoms)
    latest = {(each.name, each.circuit): each for each in judged.symptoms}
    return [
        latest.get((each.name, each.circuit)) or latest.get((each.name, None), each)
        for each in told.symptoms
    ]


def _card(episode: Episode, history: History) -> Card:
    told, when = episode.told, history.calendar.when
    card = Card(
        concern(told.kind, told.cause),
        title(told),
        [f"The alarm has stood since {when(episode.start)}."],
        advice(told),
    )
    if told.kind == "data":
        card.sentences.insert(0, gist(told))
        if card.tone == "unwatched":
            card.headline += ": a fault would go unnoticed"
    else:
        card.seen, card.witnesses = _symptoms_now(told, history), told.witnesses
        (_name_fault if told.fault else _leave_open)(card, told, history)
        card.figures.append(_cost(episode, history))
    if active := episode.active:
        if unix_time(active.since) > episode.start:
            card.sentences.append(f"The present diagnosis dates from {when(active.since)}.")
        if active.shelved_until:
            card.sentences.append(
                f"It was shelved{by(active.by)} until {when(active.shelved_until)}."
            )
        elif active.acknowledged:
            card.sentences.append(f"It was acknowledged{by(active.by)}.")
        if active.mark:
            card.sentences.append(f"It was marked as {active.mark}.")
    return card


def _name_fault(card: Card, told: AlarmEvent, history: History) -> None:
    assert told.fault
    name = in_circuit(fault_label(told.fault), told.circuit)
    day = history.calendar.when(told.time, clock=False)
    card.headline = f"The symptoms point to {name}"
    if figure := how_sure(told, day):
        card.figures.append(figure)
    if rivals := guesses(told.candidates, but=told.fault):
        card.sentences.append(f"It could also be {rivals}.")
    if card.seen and all(distance(each) < _STILL_THERE for each in card.seen):
        card.headline = f"An earlier alarm still stands: {name}"
        card.sentences.append("The latest readings do not bear it out, and have not cleared it.")
    if told.severity:
        card.figures.append(how_bad(told.severity))


def _leave_open(card: Card, told: AlarmEvent, history: History) -> None:
    changed = f"Circuit {told.circuit}" if told.circuit else "The chiller"
    card.headline = f"{changed} has changed, and the cause is not clear"
    causes = guesses(told.candidates)
    card.sentences.insert(0, gist(told) if told.summary else "It has left its healthy baseline.")
    card.figures.append(cause_unclear(causes))


def _cost(episode: Episode, history: History) -> Figure:
    told, now = episode.told, history.latest and history.latest.energy
    if figure := cost(episode.active.waste, None) if episode.active else None:
        return figure
    if now and now.waste:
        return Figure(COST, "Counted once", "the chiller's waste is put down to another alarm")
    if now and now.present_percent is not None:
        excess = f"{number(now.present_percent, 1, signed=True)}% of power at present"
        return Figure(COST, "More power" if now.wasteful else "No clear waste", excess)
    if figure := cost(told.waste, told.excess_kw):
        return figure
    return Figure(COST, "Not known", "its power has not been assessed")
