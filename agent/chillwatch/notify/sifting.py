"""Which messages from the broker are news for a person.

Alarm events are the main source. The retained assessments make up for those that the broker never
passed on: from before the first start, or lost in a restart of its own.
"""

import logging
from datetime import datetime

import msgspec
from msgspec import Struct

from chillwatch.core.records import ActiveAlarm, AlarmEvent, Assessment
from chillwatch.notify.spool import Known, Notice, Spool
from chillwatch.views.times import shown
from chillwatch.views.wording import in_circuit, plain, priced

WORSE_BY = 15  # points of severity
OFFLINE_SECONDS = 600.0  # so that a restart or a short outage is no news
MOST_BYTES = 200_000
MOST_TOPICS = 20_000
_REMEMBERED_EVENTS = 50

log = logging.getLogger(__name__)


class _Status(Struct):
    online: bool


def alarm_name(alarm: ActiveAlarm | AlarmEvent) -> str:
    unnamed = {"data": "data alarm", "uncertainty": "unexplained change"}
    name = alarm.fault.replace("_", " ") if alarm.fault else unnamed.get(alarm.kind, alarm.kind)
    return in_circuit(name, alarm.circuit)


def _unix_time(text: str) -> float:
    moment = datetime.fromisoformat(text)
    shown(moment.timestamp())  # raises now, for a time that could not be shown later
    return moment.timestamp()


class Sifter:
    def __init__(self, spool: Spool, prefix: str) -> None:
        self._spool, self._prefix = spool, prefix
        self.assessments: dict[str, Assessment] = {}  # by gateway/chiller
        self.offline_since: dict[str, float | None] = {}  # by gateway
        self._settled: dict[str, Assessment] = {}  # old enough for their events to have come

    def take(self, topic: str, payload: bytes, now: float) -> None:
        source, _, kind = topic.removeprefix(f"{self._prefix}/").rpartition("/")
        source = plain(source)
        try:
            if len(payload) > MOST_BYTES:
                raise ValueError("too large")
            if kind == "alarm":
                with self._spool.atomic():
                    self._event(source, msgspec.json.decode(payload, type=AlarmEvent), now)
            elif not payload:  # withdrawn
                for heard in (self.assessments, self._settled, self.offline_since):
                    heard.pop(source, None)
            elif len(self.assessments) + len(self.offline_since) > MOST_TOPICS:
                raise ValueError("too many gateways and chillers")
            elif kind == "assessment":
                assessment = msgspec.json.decode(payload, type=Assessment)
                for time in (assessment.time, *(alarm.since for alarm in assessment.alarms)):
                    _unix_time(time)
                self._assessed(source, assessment)
            else:
                self.link(source, msgspec.json.decode(payload, type=_Status).online, now)
        except (ValueError, OverflowError, OSError, RecursionError, msgspec.DecodeError) as error:
            log.warning("%s: ignored: %s", plain(topic), plain(str(error)))

    def _assessed(self, chiller: str, assessment: Assessment) -> None:
        before = self.assessments[chiller].energy if chiller in self.assessments else None
        if before and (not assessment.energy or assessment.energy.today.date != before.today.date):
            self._spool.put_day(chiller, before.today)
        self.assessments[chiller] = assessment

    def link(self, name: str, online: bool, now: float) -> None:
        self.offline_since[name] = None if online else self.offline_since.get(name) or now

    def _known(self, chiller: str, alarm: ActiveAlarm | AlarmEvent) -> Known:
        """By the alarm's id alone, which stays when a chiller or a gateway is renamed."""
        subject = f"{chiller}/{alarm.cause or alarm.fault or alarm.kind}/{alarm.circuit}"
        known = self._spool.known(alarm.alarm) or Known(alarm.alarm, "", "", "")
        known.chiller, known.subject, known.name = chiller, subject, alarm_name(alarm)
        return known

    def _event(self, chiller: str, event: AlarmEvent, now: float) -> None:
        known, time = self._known(chiller, event), _unix_time(event.time)
        if known.over or event.id in known.events:
            return
        known.events, known.time = [*known.events, event.id][-_REMEMBERED_EVENTS:], time
        text = f"{shown(time)}: {plain(event.message, 2000)}"
        if event.state == "cleared":
            self._end(known, "cleared", text, now)
        else:
            severity = event.severity.mean if event.severity else 0
            self._stand(known, bool(event.shelved_until), severity, text, now)

    def _stand(self, known: Known, shelved: bool, severity: int, text: str, now: float) -> None:
        if shelved:
            self._spool.withdraw(known.subject)
        elif not known.told or known.shelved or severity >= known.severity + WORSE_BY:
            how = ", no longer shelved" if known.shelved else ", worse" if known.told else ""
            self._spool.add(Notice(known.subject, f"{known.chiller}: {known.name}{how}", text), now)
            known.told, known.severity = True, severity
        known.shelved = shelved
        self._spool.remember(known, now)

    def _end(self, known: Known, how: str, text: str, now: float) -> None:
        if known.told and not known.shelved:
            title = f"{known.chiller}: {known.name} {how}"
            self._spool.add(Notice(known.subject, title, text, good=True), now)
        known.over = True
        self._spool.remember(known, now)

    def reconcile(self, now: float) -> None:
        """Call every half minute or so: each call acts on what the one before it saw."""
        with self._spool.atomic():
            for chiller, assessment in self._settled.items():
                self._reconcile(chiller, assessment, now)
            for name, since in self.offline_since.items():
                self._reconcile_link(name, since, now)
        self._settled = dict(self.assessments)

    def _reconcile(self, chiller: str, assessment: Assessment, now: float) -> None:
        time = _unix_time(assessment.time)
        for alarm in assessment.alarms:
            known, shelved = self._known(chiller, alarm), bool(alarm.shelved_until)
            unheard = not known.time or shelved != known.shelved
            if unheard and not known.over and time > known.time:
                known.time, text = time, f"Active since {shown(alarm.since)}."
                if waste := alarm.waste:
                    cost = priced(waste.kwh_a_year, waste.cost_a_year, waste.currency)
                    text += f" It wastes {cost} a year."
                severity = assessment.severity.mean if assessment.severity else 0
                self._stand(known, shelved, severity, text, now)
        active = {alarm.alarm for alarm in assessment.alarms}
        for known in self._spool.standing(chiller):
            if known.key not in active and time > known.time:
                self._end(known, "cleared", f"No longer active at {shown(time)}.", now)

    def _reconcile_link(self, name: str, since: float | None, now: float) -> None:
        standing = self._spool.standing(name)
        if since is None:
            for known in standing:
                self._end(known, "no longer", f"Back by {shown(now)}.", now)
        elif not standing and now - since >= OFFLINE_SECONDS:
            text = f"Since {shown(since)} or before. No alarm can reach you from there meanwhile."
            self._stand(Known(f"{name}@{since}", name, name, "offline"), False, 0, text, now)
