"""News for a person, worded as a work order that is read on a phone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import quote

from msgspec import Struct

from chillwatch.core.records import AlarmEvent, AlarmKind, Symptom
from chillwatch.views import problems
from chillwatch.views.problems import Figure
from chillwatch.views.standing import by
from chillwatch.views.statuses import LOOKS, concern, rank, signal_label
from chillwatch.views.times import LOCAL, shown
from chillwatch.views.units import Units
from chillwatch.views.wording import capital, counted, in_circuit, listed, plain

Kind = Literal[AlarmKind, "offline", "digest"]
News = Literal["raised", "worse", "unshelved", "cleared", "false"]

WORST_SEVERITY = 100
# From each severity up. The steps lie about midway between the laboratory's four levels.
_URGENCY = ((88, "act now"), (63, "act soon"), (38, "plan a visit"), (0, "watch the trend"))
_CHANGE = {"worse": " is worse", "unshelved": " is back from the shelf"}
_MOST_NAME = 60
_MOST_TEXT = 600
_MOST_SIGNALS_NAMED = 2
_MOST_SYMPTOMS = 5


class Notice(Struct, frozen=True, omit_defaults=True):
    """An alarm's is kept as data, and worded for each reader. Any other has a title and a text."""

    subject: str  # notices of one subject fold into its latest
    title: str = ""
    text: str = ""
    good: bool = False
    kind: Kind | None = None
    chillers: tuple[str, ...] = ()  # those that it concerns, as gateway/chiller; none for all
    event: AlarmEvent | None = None
    news: News = "raised"
    since: str = ""
    reach: int = WORST_SEVERITY  # the highest severity that the alarm has had
    reached: int = -1  # if this is news only for readers whose least severity is above that

    @property
    def cause(self) -> str:
        """What notices have in common if they can be told as one list."""
        if event := self.event:
            return f"{event.kind}/{event.fault or event.cause}"
        return self.kind or self.subject

    @property
    def rank(self) -> float:
        """The lowest is told first."""
        if self.good or self.kind == "digest":
            return len(LOOKS) + (self.kind == "digest")
        if not (event := self.event):
            return rank("offline")
        severity = event.severity.mean / (WORST_SEVERITY + 1) if event.severity else 0
        return rank(concern(event.kind, event.cause)) - severity


class Story(NamedTuple):
    """What a reader has yet to hear of one subject, oldest first."""

    notices: Sequence[Notice]
    changes: int = 1  # with those that were folded away

    @property
    def latest(self) -> Notice:
        return self.notices[-1]

    @property
    def missed(self) -> Notice | None:
        """The bad news, if it was over before it could be sent."""
        bad = [each for each in self.notices if not each.good]
        return bad[-1] if bad and self.latest.good and self.latest.kind != "digest" else None


class Letter(NamedTuple):
    title: str
    lines: Sequence[str]  # the least needed last
    ending: Sequence[str] = ()  # kept, however little room there is


def urgency(event: AlarmEvent) -> str:
    if severity := event.severity:
        return next((words for least, words in _URGENCY if severity.mean >= least), "")
    blind = event.cause == "link" or LOOKS[concern(event.kind, event.cause)].group == "unwatched"
    return "act soon" if blind else "plan a visit"


def trouble(event: AlarmEvent) -> str:
    if event.cause == "link":
        what = "No readings"
    elif event.cause == "frozen":
        what = "Frozen readings"
    elif event.cause.startswith("sensor:") and event.signals:
        labels = [signal_label(name) for name in event.signals[:_MOST_SIGNALS_NAMED]]
        more = len(event.signals) - len(labels)
        what = f"Cannot trust {listed(labels + [f'{more} more'] * bool(more))}"
    else:
        return problems.title(event)
    return in_circuit(plain(what), event.circuit)


def _headline(story: Story) -> str:
    notice = story.latest
    if (event := notice.event) is None:
        return notice.title
    what = trouble(event)
    if notice.news == "false":
        return f"{what} was marked a false alarm{by(event.by)}"
    if notice.good:
        return f"{what}, {'raised and ' * bool(story.missed)}cleared"
    return f"{what}{_CHANGE.get(notice.news, '')}, {urgency(event)}"


def _line(figure: Figure) -> str:
    return f"{figure.label}: {figure.value}" + f" ({figure.detail})" * bool(figure.detail)


def _to_do(event: AlarmEvent) -> str:
    advice = problems.advice(event) or "the chiller with `chillwatch status`"
    return f"What to do: Check {plain(advice, _MOST_TEXT).rstrip('.')}."


def _how_sure(event: AlarmEvent) -> str:
    if event.kind == "data":
        return "How sure: Seen in the readings themselves; no fault is named"
    if not event.fault:
        return _line(problems.cause_unclear(problems.guesses(event.candidates)))
    figure = problems.how_sure(event, LOCAL.when(event.time, clock=False))
    rivals = problems.guesses(event.candidates, but=event.fault)
    line = _line(figure or Figure("How sure", "Not known"))
    return line + f". It could also be {rivals}" * bool(rivals)


def _closing(notice: Notice, event: AlarmEvent) -> list[str]:
    if notice.news == "false":
        lines = [f"Nothing to do: marked a false alarm{by(event.by)} at {shown(event.time)}."]
    else:
        lines = [f"Cleared at {shown(event.time)}: {plain(problems.gist(event), _MOST_TEXT)}"]
    return lines + [f"Note: {plain(event.note or '', _MOST_TEXT)}"] * bool(event.note)


@dataclass(frozen=True)
class Wording:
    """For one reader."""

    gateway: str  # whose chillers need no gateway's name, and have pages
    names: Mapping[str, str] = field(default_factory=dict)  # by gateway/chiller
    units: Units = field(default_factory=Units)
    page_url: str | None = None

    def label(self, chiller: str) -> str:
        short, name = chiller.removeprefix(f"{self.gateway}/"), self.names.get(chiller)
        return f"{plain(name, _MOST_NAME)} ({short})" if name else short

    def link(self, chiller: str = "") -> str | None:
        if not self.page_url:
            return None
        gateway, _, own = chiller.partition("/")
        path = f"chiller/{quote(own, safe='')}" if gateway == self.gateway else ""
        return f"{self.page_url.rstrip('/')}/{path}" + "?units=us" * self.units.us

    def letter(self, stories: Sequence[Story], digest_title: str = "") -> Letter:
        """Several stories make a list."""
        if stories[0].latest.kind == "digest":
            text = self.units.say("\n\n".join(story.latest.text for story in stories))
            return Letter(digest_title, text.splitlines(), self._ending())
        return self._list(stories) if stories[1:] else self._order(stories[0])

    def _ending(self, *lines: str, chiller: str = "") -> list[str]:
        return [*lines, *filter(None, [self.link(chiller)])]

    def _order(self, story: Story) -> Letter:
        notice, missed = story.latest, story.missed
        changes = [f"It has changed {story.changes} times."] * (story.changes > 2)
        if (event := notice.event) is None:
            earlier = missed.text.splitlines() if missed else []
            return Letter(notice.title, [*earlier, *notice.text.splitlines(), *changes])
        if not notice.good:
            lines = self._findings(notice, event)
        else:
            lines = [*_closing(notice, event), f"Raised: {shown(notice.since)}"]
            if missed and missed.event:
                lines += self._readings(missed.event)
        ending = self._ending(f"Alarm {plain(event.alarm)}", chiller=notice.chillers[0])
        return Letter(self._title(story), [*lines, *changes], ending)

    def _findings(self, notice: Notice, event: AlarmEvent) -> list[str]:
        cost = problems.cost(event.waste, event.excess_kw)
        return [
            _to_do(event),
            _how_sure(event),
            f"Since: {shown(notice.since)}",
            _line(cost or Figure(problems.COST, "Not known")),
            *self._readings(event),
            *([_line(problems.how_bad(event.severity))] if event.severity else []),
        ]

    def _readings(self, event: AlarmEvent) -> list[str]:
        # A fault's summary only repeats its name and severity.
        gist = "" if event.fault and event.summary else plain(problems.gist(event), _MOST_TEXT)
        gist = self.units.say(gist)
        lines = list(map(self._reading, event.symptoms[:_MOST_SYMPTOMS]))
        if witnesses := event.witnesses[:_MOST_SYMPTOMS]:
            lines += ["Moved at the same time:", *map(self._reading, witnesses)]
        return [f"Readings: {gist}".rstrip(), *lines] if gist or lines else []

    def _reading(self, symptom: Symptom) -> str:
        measured, expected = map(plain, self.units.compare(symptom))
        return f"- {capital(plain(symptom.label))}: {measured}, if healthy {expected}"

    def _list(self, stories: Sequence[Story]) -> Letter:
        """It is named for its first, which is the most urgent."""
        first, notices = stories[0], [story.latest for story in stories]
        items = [f"- {self._item(story)}" for story in stories]
        if first.latest.event is None or len({each.cause for each in notices}) > 1:
            return Letter(f"{self._title(first)}, and {len(items) - 1} more", items, self._ending())
        labels = list(dict.fromkeys(self.label(each.chillers[0]) for each in notices))
        if first.latest.kind == "data" and len(set(map(_headline, stories))) == 1:
            items = [f"Chillers: {', '.join(labels)}"]
        if bad := [each for each in notices if not each.good]:
            to_do = dict.fromkeys(_to_do(each.event) for each in bad if each.event)
            items = [*to_do, f"Since: {shown(min(each.since for each in bad))}", *items]
        title = f"{counted(len(labels), 'chiller')}: {_headline(first)}"
        mixed = len({urgency(each.event) for each in bad if each.event}) > 1
        return Letter(title + " for the worst" * mixed, items, self._ending())

    def _title(self, story: Story) -> str:
        notice = story.latest
        if (event := notice.event) is None:
            return notice.title
        severity = "" if notice.good or not event.severity else f" (severity {event.severity.mean})"
        return f"{self.label(notice.chillers[0])}: {_headline(story)}{severity}"

    def _item(self, story: Story) -> str:
        event = story.latest.event
        return self._title(story) + (f"; alarm {plain(event.alarm)}" if event else "")
