"""The verdict at the end of the period, in plain words. Not assessed is never healthy."""

from collections import Counter

from chillwatch.core.alarms.messages import CHECK_FIRST, moved
from chillwatch.core.energy.use import tell_rate
from chillwatch.core.records import VERDICTS
from chillwatch.views import energy
from chillwatch.views.history import History, Judgement
from chillwatch.views.problems import COST, Card, Figure, guesses, problems
from chillwatch.views.statuses import LOOKS
from chillwatch.views.wording import DAY, HOUR, capital, counted

# An all-clear lapses after this long unassessed; after a day if the chiller was merely stopped.
LAPSE_SECONDS = 6 * HOUR
LEAST_ASSESSED = 0.5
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
    if (row := history.standing).link != "online":
        if cards[0].tone in ("healthy", "suspect"):
            cards[0] = Card(row.link, f"{row.state}: a fault would go unnoticed", [])
        cards[0].sentences += [f"{capital(LOOKS[row.link].meaning)}.", f"{row.news[0]}."]
    return cards


def _unassessed(history: History) -> Card:
    card = Card(
        "unassessed",
        "Not assessed",
        [f"This says nothing about the chiller's health: {_why(history)}."],
    )
    if history.why_unjudged:
        card.sentences.append(history.why_unjudged)
    elif history.latest and history.latest.learning is not None:
        card.tone, card.headline = "learning", "Learning: no fault is watched for yet"
        card.sentences = [f"{history.standing.note}."]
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
    _weigh_power(card, history)
    if earlier:
        card.sentences.append(f"{counted(earlier, 'alarm')} on its health cleared in this period.")
    return card


def _weigh_power(card: Card, history: History) -> None:
    """Waste is told even where no alarm has named its cause."""
    now, whole = history.latest and history.latest.energy, energy.summed(history.period_days)
    present = now.present_percent or 0 if now else 0
    if now and now.wasteful:
        said = card.tone != "healthy"
        card.sentences = [f"{card.headline}.", *card.sentences] if said else ["No fault is named."]
        card.tone, card.advice = "wasteful", CHECK_FIRST["excess_power"]
        card.headline = f"It is using {present:.0f}% more power than when it was healthy"
        if now.waste:
            card.figures.append(Figure(COST, tell_rate(history.standing), "if it is not repaired"))
    elif present >= _FAR_PERCENT:
        card.sentences.append(f"It may be using {present:.0f}% more power, but that is not sure.")
    elif whole and energy.is_wasteful(whole):
        card.sentences.append(
            f"Over the whole period it used {whole.excess_percent:.0f}% more power."
        )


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
