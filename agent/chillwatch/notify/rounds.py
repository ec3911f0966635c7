"""One round of sending to one recipient: which stories share a message, and how long it may be."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from chillwatch.notify.backlog import Owed
from chillwatch.notify.digest import digest_title
from chillwatch.notify.notices import Letter, Notice, Wording, urgency
from chillwatch.notify.services import Failure, Message, Service

# So many alarms of one cause become a list. A fault is a job of its own, so it takes more of them.
LISTED_FROM = 3
FAULTS_LISTED_FROM = 6
MOST_LETTERS = 10  # in a round; all that is less urgent shares the last
MOST_MESSAGES = 30  # in a round, with the parts of long lists
MOST_REFUSALS = 3  # in a round: a service that refuses everything is not pressed


class _Size(NamedTuple):
    room: int  # bytes of title and body
    events: bool = True
    alone: bool = False


# Not every service declares its limit, nor does a webhook. A refused message steps down these.
_SIZES = (
    *map(_Size, (32_000, 4000, 2000, 1000, 500)),
    _Size(1000, events=False),
    _Size(500, events=False),
    _Size(160, events=False),
    _Size(160, events=False, alone=True),
)


class Outcome(NamedTuple):
    owed: Sequence[Owed]
    failure: Failure | None
    delivered: bool


def deliver(service: Service, wording: Wording, owed: Sequence[Owed]) -> Iterator[Outcome]:
    """Sends as it is iterated. What gets no outcome is left for the next round."""
    messages = refusals = 0
    for group in _groups(owed):
        latest = [each.story.latest for each in group]
        title, step = digest_title(latest), 0
        while group and messages < MOST_MESSAGES and refusals < MOST_REFUSALS:
            outcome, step = _send_some(service, wording, group, title, step)
            yield outcome
            if outcome.failure and outcome.failure.kind == "down" and not outcome.delivered:
                return
            group = group[len(outcome.owed) :]
            messages, refusals = messages + 1, refusals + (not outcome.delivered)


def _groups(owed: Sequence[Owed]) -> list[list[Owed]]:
    """The order is kept. What was refused before never shares a message with news."""
    by_cause = defaultdict[tuple[object, ...], list[Owed]](list)
    for each in owed:
        notice = each.story.latest
        turn = None if notice.kind == "digest" else (notice.good, notice.news == "false")
        by_cause[each.refused, notice.cause, turn].append(each)
    groups, digests = [], []
    for group in by_cause.values():
        kind = group[0].story.latest.kind
        if kind == "digest":
            digests.append(group)
        elif len(group) >= (FAULTS_LISTED_FROM if kind == "fault" else LISTED_FROM):
            groups.append(group)
        else:
            groups += [[each] for each in group]
    news, refused = ([g for g in groups if g[0].refused == before] for before in (False, True))
    return _few(news) + _few(refused) + digests


def _few(groups: list[list[Owed]]) -> list[list[Owed]]:
    rest = [each for group in groups[MOST_LETTERS - 1 :] for each in group]
    return groups[: MOST_LETTERS - 1] + [rest] * bool(rest)


def _send_some(
    service: Service, wording: Wording, group: Sequence[Owed], title: str, first_step: int
) -> tuple[Outcome, int]:
    """As many of the group's first as fit one message. Also returns the step that got through."""
    refused = None
    for step in range(first_step, len(_SIZES)):
        told, message = _fitted(service, wording, group, title, _SIZES[step])
        if message == refused:
            continue
        failure, refused = service.send(message), message
        if failure is None or service.reached_some:
            return Outcome(told, failure, True), step
        outcome = Outcome(told, failure, False)
        # A server's own error may pass, so the whole message gets a second chance.
        if failure.kind == "down" or (failure.kind == "refused" and not group[0].refused):
            break
    return outcome, 0


def _fitted(
    service: Service, wording: Wording, group: Sequence[Owed], title: str, size: _Size
) -> tuple[Sequence[Owed], Message]:
    room = min(size.room, service.room)

    def letter(count: int) -> Letter:
        return wording.letter([each.story for each in group[:count]], title)

    # One story is a whole work order, and longer than a list of two.
    counts = range(2, 2 if size.alone else len(group) + 1)
    told = group[: 1 + bisect_right(counts, room, key=lambda count: _bytes(letter(count)))]
    notices = [notice for each in told for notice in each.story.notices]
    events = [_fields(each, wording) for each in notices if each.event]
    return told, Message(
        *_cut(letter(len(told)), room),
        good=all(each.story.latest.good for each in told),
        events=events if size.events and service.takes_events else None,
    )


def _bytes(letter: Letter) -> int:
    return len("\r\n".join((letter.title, *letter.lines, *letter.ending)).encode())


def _cut(letter: Letter, room: int) -> tuple[str, str]:
    """The title and the alarm's id come before the link, and that before the text's last lines."""
    title, lines, ending = letter.title, list(letter.lines), list(letter.ending)
    while len(lines) > 1 and _bytes(Letter(title, lines, ending)) > room:
        lines.pop()
    if ending[1:] and _bytes(Letter(title, ["..."], ending)) > room:
        ending.pop()
    title = _shortened(title, room - _bytes(Letter("", ["..."], ending)))
    if lines:
        lines[0] = _shortened(lines[0], room - _bytes(Letter(title, ["", *lines[1:]], ending)))
    return title, "\n".join((*lines, *ending))


def _shortened(text: str, room: int) -> str:
    if len(encoded := text.encode()) <= room:
        return text
    return encoded[: max(room - len("..."), 0)].decode(errors="ignore") + "..."


def _fields(notice: Notice, wording: Wording) -> dict[str, Any]:
    """The event as MQTT carries it, and what a work order needs besides."""
    assert notice.event
    (chiller,) = notice.chillers
    return {
        **msgspec.to_builtins(notice.event),
        "gateway": chiller.partition("/")[0],
        "name": wording.names.get(chiller) or None,
        "news": notice.news,
        "urgency": None if notice.good else urgency(notice.event),
        "since": notice.since,
        "link": wording.link(chiller),
    }
