"""Which messages from the broker are news for a person.

Alarm events are the main source. The retained assessments make up for those that the broker never
passed on: from before the first start, or lost in a restart of its own.
"""

import logging
from datetime import datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from chillwatch.core.records import ActiveAlarm, AlarmEvent, Assessment, rfc3339
from chillwatch.notify.notices import WORST_SEVERITY, News, Notice, Story, Wording
from chillwatch.notify.presence import Presence
from chillwatch.notify.spool import Known, Spool
from chillwatch.views.episodes import raising
from chillwatch.views.times import shown
from chillwatch.views.wording import plain

WORSE_BY = 15  # points of severity
MOST_BYTES = 200_000
MOST_TOPICS = 20_000
_REMEMBERED_EVENTS = 50

log = logging.getLogger(__name__)


class _Status(Struct):
    online: bool


def _unix_time(text: str) -> float:
    moment = datetime.fromisoformat(text)
    shown(moment.timestamp())  # raises now, for a time that could not be shown later
    return moment.timestamp()


def _outline(event: AlarmEvent, since: str) -> ActiveAlarm:
    return ActiveAlarm(
        event.alarm, event.kind, event.fault, since, False, None, event.circuit, event.cause
    )


class Sifter:
    def __init__(self, spool: Spool, prefix: str, presence: Presence) -> None:
        self._spool, self._prefix, self._presence = spool, prefix, presence
        self.assessments: dict[str, Assessment] = {}  # by gateway/chiller
        self._settled: dict[str, Assessment] = {}  # old enough for their events to have come

    def take(self, topic: str, payload: bytes, now: float, *, retained: bool = False) -> None:
        source, _, kind = topic.removeprefix(f"{self._prefix}/").rpartition("/")
        source = plain(source)
        try:
            if len(payload) > MOST_BYTES:
                raise ValueError("too large")
            if kind == "alarm":
                with self._spool.atomic():
                    self._event(source, msgspec.json.decode(payload, type=AlarmEvent), now)
            elif not payload:
                self._withdrawn(source, kind)
            elif self._has_no_room_for(source):
                raise ValueError("too many gateways and chillers")
            elif kind == "assessment":
                self._assessed(source, msgspec.json.decode(payload, type=Assessment))
            else:
                online = msgspec.json.decode(payload, type=_Status).online
                self._presence.hear(source, alive=online and not retained)
        except (ValueError, OverflowError, OSError, RecursionError, msgspec.DecodeError) as error:
            log.warning("%s: ignored: %s", plain(topic), plain(str(error)))

    def _has_no_room_for(self, source: str) -> bool:
        chillers, gateways = self.assessments, self._presence.silence
        is_new = source not in chillers and source not in gateways
        return is_new and len(chillers) + len(gateways) > MOST_TOPICS

    def _withdrawn(self, source: str, kind: str) -> None:
        if kind == "status":
            self._presence.forget(source)
        for heard in (self.assessments, self._settled):
            heard.pop(source, None)

    def _assessed(self, chiller: str, assessment: Assessment) -> None:
        for time in (assessment.time, *(alarm.since for alarm in assessment.alarms)):
            _unix_time(time)
        before = self.assessments[chiller].energy if chiller in self.assessments else None
        if before and (not assessment.energy or assessment.energy.today.date != before.today.date):
            self._spool.put_day(chiller, before.today)
        self.assessments[chiller] = assessment

    def _known(self, chiller: str, event: AlarmEvent) -> Known:
        """By the alarm's id alone, which stays when a chiller or a gateway is renamed."""
        known = self._spool.known(event.alarm) or Known(event.alarm, "", "")
        known.chiller = chiller
        known.subject = f"{chiller}/{event.cause or event.fault or event.kind}/{event.circuit}"
        alarms = self.assessments[chiller].alarms if chiller in self.assessments else ()
        listed = next((each for each in alarms if each.alarm == event.alarm), None)
        earlier = listed or known.alarm
        known.alarm = _outline(event, earlier.since if earlier else event.time)
        return known

    def _event(self, chiller: str, event: AlarmEvent, now: float) -> None:
        # Raises now, for an event that could not be worded later.
        Wording("").letter([Story([Notice("", chillers=("",), event=event, since=event.time)])])
        known, time = self._known(chiller, event), _unix_time(event.time)
        if known.over or event.id in known.events:
            return
        known.events, known.time = [*known.events, event.id][-_REMEMBERED_EVENTS:], time
        (self._end if event.state == "cleared" else self._stand)(known, event, now)

    def _tell(
        self, known: Known, event: AlarmEvent, news: News, now: float, reached: int = -1
    ) -> None:
        notice = Notice(
            known.subject,
            good=news in ("cleared", "false"),
            kind=event.kind,
            chillers=(known.chiller,),
            event=event,
            news=news,
            since=known.alarm.since if known.alarm else event.time,
            reach=known.reach,
            reached=reached,
        )
        self._spool.backlog.add(notice, now)

    def _stand(self, known: Known, event: AlarmEvent, now: float) -> None:
        if event.shelved_until:
            self._spool.backlog.withdraw(known.subject)
        else:
            severity = event.severity.mean if event.severity else 0
            # What has no severity is kept from no reader.
            reach = min(severity, WORST_SEVERITY) if event.severity else WORST_SEVERITY
            reached = known.reach if known.told else -1
            known.reach = max(reach, reached)
            if not known.told or known.shelved or severity >= known.severity + WORSE_BY:
                news: News = "unshelved" if known.shelved else "worse" if known.told else "raised"
                self._tell(known, event, news, now)
                known.told, known.severity = True, severity
            elif known.reach > reached:
                self._tell(known, event, "worse", now, reached)
        known.shelved = bool(event.shelved_until)
        self._spool.remember(known, now)

    def _end(self, known: Known, event: AlarmEvent, now: float) -> None:
        if known.told and event.mark == "false":
            self._tell(known, event, "false", now)
        elif known.told and not known.shelved:
            self._tell(known, event, "cleared", now)
        known.over = True
        self._spool.remember(known, now)

    def reconcile(self, now: float) -> None:
        """Call every half minute or so: each call acts on what the one before it saw."""
        with self._spool.atomic():
            for chiller, assessment in self._settled.items():
                self._reconcile(chiller, assessment, now)
        self._settled = dict(self.assessments)

    def _reconcile(self, chiller: str, assessment: Assessment, now: float) -> None:
        time = _unix_time(assessment.time)
        for alarm in assessment.alarms:
            event = _made_up(chiller, alarm, assessment)
            known = self._known(chiller, event)
            unheard = not known.time or bool(alarm.shelved_until) != known.shelved
            if unheard and not known.over and time > known.time:
                known.time = time
                self._stand(known, event, now)
        active = {alarm.alarm for alarm in assessment.alarms}
        for known in self._spool.standing(chiller):
            if known.key not in active and time > known.time:
                event = _made_up(chiller, known.outline(rfc3339(known.time)), assessment)
                over = "It is no longer active."
                ids = {"id": f"{known.key}-cleared", "time": assessment.time}
                ending = replace(event, **ids, state="cleared", message=over, severity=None)
                self._end(known, ending, now)


def _made_up(chiller: str, alarm: ActiveAlarm, assessment: Assessment) -> AlarmEvent:
    """An assessment's severity is that of its likeliest fault, which may be another."""
    named = [each.fault for each in assessment.candidates[:1]] == [alarm.fault]
    return replace(
        raising(alarm),
        chiller=chiller.partition("/")[2],
        message="The broker did not pass on its details; `chillwatch status` has them.",
        candidates=assessment.candidates if named else (),
        severity=assessment.severity if named else None,
        waste=alarm.waste,
    )
