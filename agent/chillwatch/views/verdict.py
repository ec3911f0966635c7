"""The verdict at the end of the period, in plain words. Not assessed is never healthy."""

from collections import Counter

from chillwatch.core.alarms.messages import CHECK_FIRST, moved
from chillwatch.core.records import VERDICTS
from chillwatch.views import energy
from chillwatch.views.history import History, Judgement
from chillwatch.views.problems import COST, Card, Figure, guesses, problems
from chillwatch.views.statuses import LOOKS
from chillwatch.views.wording import DAY, HOUR, counted, lasting, number, percent

# An all-clear lapses after this long unassessed; after a day if the chiller was merely stopped.
LAPSE_SECONDS = 6 * HOUR
LEAST_ASSESSED = 0.5
SILENT_SECONDS = HOUR
_FAR_PERCENT = 5.0  # an excess that is told even if its interval holds zero


def decide(history: History) -> list[Card]:
    """The headline first, then every other alarm that stands."""
    cards, judged = problems(history), history.judged
    if cards and cards[0].tone in ("fault", "uncertain"):
        if judged is None:
            cards[0].sentences.append(f"In this period it was not assessed: {_why(history)}.")
        elif _has_lapsed(history, judged):
            when = history.calendar.when(judged.time)
            cards[0].sentences.append(f"It has not been assessed since {when}: {_why(history)}.")
    elif unwatched := next((card for card in cards if card.tone == "unwatched"), None):
        cards.sort(key=lambda card: card is not unwatched)
    else:
        cards.insert(0, _without_alarm(history, judged) if judged else _unassessed(history))
    if history.silent_seconds > SILENT_SECONDS or history.stopped:
        _fall_silent(cards[0], history)
    return cards


def _fall_silent(card: Card, history: History) -> None:
    if history.stopped:
        card.sentences.append("The gateway is not running, so nothing is being watched.")
    else:
        silence = lasting(history.silent_seconds)
        card.sentences.append(f"The database holds nothing for the {silence} after this period.")
    if card.tone == "healthy" and (history.stopped or history.silent_seconds > DAY):
        card.tone = "unassessed"
        card.headline = f"No fault found up to {history.calendar.when(history.bins.end)}"


def _unassessed(history: History) -> Card:
    card = Card(
        "unassessed",
        "Not assessed",
        [f"This says nothing about the chiller's health: {_why(history)}."],
    )
    if history.why_unjudged:
        card.sentences.append(history.why_unjudged)
    elif history.latest and history.latest.learning is not None:
        card.sentences.append(f"Learning is {percent(history.latest.learning)} done.")
    return card


def _without_alarm(history: History, judged: Judgement) -> Card:
    when, healthy = history.calendar.when(judged.time), judged.assessment.status == "healthy"
    earlier = sum(each.first.kind != "data" for each in history.episodes)
    found = "No fault found now" if earlier else "No fault found"
    if _has_lapsed(history, judged):
        then = "No fault was found" if healthy else "It did not fit its baseline"
        card = Card(
            "unassessed",
            f"Not assessed since {when}",
            [f"{then} at that time. Its present health is unknown: {_why(history)}."],
        )
    elif not healthy:
        card = Card(
            "suspect",
            "Something may be changing, but no alarm stands",
            [f"The latest readings ({when}) do not quite fit the baseline. Look again in a day."],
            seen=moved(judged.symptoms),
        )
        if causes := guesses(judged.assessment.candidates):
            card.sentences.append(f"If it lasts, it may be {causes}.")
    elif history.assessed_share < LEAST_ASSESSED:
        card = Card(
            "unassessed",
            f"{found}, but most of the period was not assessed",
            [f"Last found healthy: {when}. For much of the time, {_why(history, True)}."],
        )
    else:
        sentence = f"When last assessed ({when}), the chiller matched its healthy baseline."
        card = Card("healthy", found, [sentence])
    _weigh_power(card, history, explained=earlier > 0)
    if earlier:
        card.sentences.append(f"{counted(earlier, 'alarm')} on its health cleared in this period.")
    return card


def _weigh_power(card: Card, history: History, *, explained: bool) -> None:
    """Waste is told even where no alarm has named its cause."""
    now, whole = history.latest and history.latest.energy, energy.summed(history.period_days)
    present = now.present_percent if now else None
    # An alarm that has cleared tells its own waste, and a service its saving.
    past = not explained and all(each.kind != "note" for each in history.entries)
    if now and present is not None and (now.wasteful or present >= _FAR_PERCENT):
        verb, percent_more = "is using" if now.wasteful else "may be using", present
        card.advice = CHECK_FIRST["excess_power"]
        if now.waste:
            card.figures.append(Figure(COST, energy.tell_rate(now.waste), "if it is not repaired"))
    elif past and whole and (energy.is_wasteful(whole) or energy.is_high(whole, _FAR_PERCENT)):
        verb = "used" if energy.is_wasteful(whole) else "may have used"
        percent_more = whole.excess_percent or 0
        card.figures.append(Figure("In this period", energy.tell_excess(whole, history.tariff)))
    else:
        return
    card.sentences = (
        ["No fault has been named."]
        if card.tone == "healthy"
        else [f"{card.headline}.", *card.sentences]
    )
    if present is not None and not card.advice:
        card.sentences.append(f"At present the excess is {number(present, 1, signed=True)}%.")
    card.tone = "wasteful"
    card.headline = f"It {verb} {percent_more:.0f}% more power than when it was healthy"


def _has_lapsed(history: History, judged: Judgement) -> bool:
    since, seconds = history.bins.end - judged.time, history.statuses.seconds(judged.time)
    unwatched = since - seconds["off"] - sum(seconds[verdict] for verdict in VERDICTS)
    status = history.latest and history.latest.status
    distrusted = any(each.standing and each.told.kind == "data" for each in history.episodes)
    blind = status in ("learning", "maintenance") or (status == "bad_data" and distrusted)
    return blind or since > DAY or unwatched > LAPSE_SECONDS


def _why(history: History, overall: bool = False) -> str:
    """The main reason for no verdict, since the last one or over the whole period."""
    seconds, span = history.seconds, history.duration
    if history.judged and not overall:
        since = history.judged.time
        seconds, span = history.statuses.seconds(since), history.bins.end - since
    passed_over = (*VERDICTS, "off") if overall else VERDICTS
    reasons = Counter({LOOKS[s].meaning: seconds[s] for s in seconds if s not in passed_over})
    if history.latest and history.latest.status not in passed_over:
        reasons[LOOKS[history.latest.status].meaning] += 1
    reasons["no data was recorded"] = round(span - seconds.total())
    return reasons.most_common(1)[0][0]
