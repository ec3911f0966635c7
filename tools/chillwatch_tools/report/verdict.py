"""The verdict at the end of the period, in plain words. Not assessed is never healthy."""

import re
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from chillwatch.core.alarms import SEVERITY_STEP
from chillwatch.core.evidence import likely
from chillwatch.core.features import FEATURES
from chillwatch.core.messages import CHECK_FIRST, fault_label, moved
from chillwatch.core.quality import HOUR
from chillwatch.core.records import FAULTS, VERDICTS, Status
from chillwatch.core.signatures import Coverage
from chillwatch_tools.report.history import Episode, History, Judgement
from chillwatch_tools.report.sources import Subject
from chillwatch_tools.report.wording import (
    DAY,
    STATUSES,
    Calendar,
    Units,
    counted,
    lasting,
    listed,
    percent,
)

# An all-clear lapses after this long unassessed; after a day if the chiller was merely stopped.
LAPSE_SECONDS = 6 * HOUR
LEAST_ASSESSED = 0.5


@dataclass
class Verdict:
    tone: Literal["fault", "uncertain", "suspect", "healthy", "unassessed"]
    headline: str
    sentences: list[str]
    check: str = ""
    seen: list[tuple[str, str, str]] = field(default_factory=list)  # label, measured, expected
    figures: list[tuple[str, str, str]] = field(default_factory=list)  # label, value, detail


def decide(subject: Subject, units: Units, calendar: Calendar) -> Verdict:
    history = subject.history
    judged, active = history.judged, history.active
    if "fault" in active:
        verdict = _fault(active["fault"], history, calendar)
        if "uncertainty" in active:
            verdict.sentences.append("There is also a change that this fault does not explain.")
    elif "uncertainty" in active:
        verdict = _unexplained(active["uncertainty"], judged, calendar)
    elif judged is None:
        verdict = _unassessed(subject)
    else:
        verdict = _without_alarm(history, judged, calendar)
    if verdict.tone in ("fault", "uncertain"):
        if judged is None:
            verdict.sentences.append(f"In this period it was not assessed: {_why(history)}.")
        elif _has_lapsed(history, judged):
            when = calendar.when(judged.time)
            verdict.sentences.append(f"It has not been assessed since {when}: {_why(history)}.")
        elif not judged.assessment.candidates:
            verdict.sentences.append("The latest readings look healthy, so it may soon clear.")
    if judged and verdict.tone in ("fault", "uncertain", "suspect"):
        verdict.seen = [(each.label, *units.compare(each)) for each in moved(judged.symptoms)]
    if data := active.get("data"):
        since = calendar.when(data.start)
        verdict.sentences.append(f"A data alarm has stood since {since}. {data.told.message}")
    if subject.silent_seconds > DAY:
        silence = lasting(subject.silent_seconds)
        verdict.sentences.append(f"The database holds nothing for the {silence} after this period.")
        if verdict.tone == "healthy":
            verdict.tone = "unassessed"
            verdict.headline = f"No fault found up to {calendar.when(history.bins.end)}"
    verdict.figures.append(("Assessed", percent(history.assessed_share), "of the time not stopped"))
    return verdict


def _fault(alarm: Episode, history: History, calendar: Calendar) -> Verdict:
    fault, judged = alarm.told.fault, history.judged
    assert fault
    # The latest figures, unless they no longer speak of this fault.
    now = judged.assessment if judged and judged.time >= alarm.start else alarm.told
    if not any(each.fault == fault for each in likely(now.candidates)):
        now = alarm.told
    verdict = Verdict(
        "fault",
        f"The symptoms point to {fault_label(fault)}",
        [f"The alarm has stood since {calendar.when(alarm.start)}."],
        CHECK_FIRST[fault],
    )
    if rivals := [
        fault_label(each.fault) for each in likely(now.candidates) if each.fault != fault
    ]:
        verdict.sentences.append(f"It could also be {listed(rivals, 'or')}.")
    if severity := now.severity:
        interval = f"90% interval {severity.low} to {severity.high}"
        verdict.figures.append(("Severity", f"{severity.mean} of 100", interval))
        # Symptoms shrink with the load, and a period often ends at night.
        past = history.bins.series(("severity", "mean"))
        peak = past.most[past.starts >= max(alarm.start, history.bins.end - 2 * DAY)].max(initial=0)
        if peak >= severity.mean + SEVERITY_STEP:
            verdict.sentences.append(f"Its severity reached {peak:.0f} in the last two days.")
    verdict.figures += [
        ("Probability", percent(each.probability), f"± {each.std * 100:.0f} points")
        for each in now.candidates
        if each.fault == fault
    ]
    if excess := re.search(r"([\d.]+ kW) of excess power", alarm.told.message):
        verdict.figures.append(("Excess power", excess[1], f"at {calendar.when(alarm.told.time)}"))
    return verdict


def _unexplained(alarm: Episode, judged: Judgement | None, calendar: Calendar) -> Verdict:
    causes = likely((judged.assessment if judged else alarm.told).candidates)
    guesses = [f"{fault_label(each.fault)} ({percent(each.probability)})" for each in causes]
    check = "the sensors behind these readings, and any recent service or control change"
    return Verdict(
        "uncertain",
        "The chiller has changed, and the cause is not clear",
        [
            f"It has left its healthy baseline. The alarm dates from {calendar.when(alarm.start)}.",
            f"It may be {listed(guesses, 'or')}, but the evidence is not enough to say so."
            if causes
            else "None of the known faults explains the change.",
        ],
        f"{CHECK_FIRST[causes[0].fault]}; then {check}" if causes else check,
    )


def _unassessed(subject: Subject) -> Verdict:
    history = subject.history
    sentences = [f"This report says nothing about the chiller's health: {_why(history)}."]
    if history.latest and history.latest.learning is not None:
        sentences.append(f"Learning is {percent(history.latest.learning)} done.")
    return Verdict("unassessed", "Not assessed", sentences)


def _without_alarm(history: History, judged: Judgement, calendar: Calendar) -> Verdict:
    when, healthy = calendar.when(judged.time), judged.assessment.status == "healthy"
    if _has_lapsed(history, judged):
        then = "No fault was found" if healthy else "It did not fit its baseline"
        verdict = Verdict(
            "unassessed",
            f"Not assessed since {when}",
            [f"{then} at that time. Its present health is unknown: {_why(history)}."],
        )
    elif not healthy:
        causes = [fault_label(each.fault) for each in likely(judged.assessment.candidates)]
        verdict = Verdict(
            "suspect",
            "Something may be changing, but no alarm stands",
            [f"The latest readings ({when}) do not quite fit the baseline. Look again in a day."],
        )
        if causes:
            verdict.sentences.append(f"If it lasts, it may be {listed(causes, 'or')}.")
    elif history.assessed_share < LEAST_ASSESSED:
        verdict = Verdict(
            "unassessed",
            "No fault found, but most of the period was not assessed",
            [f"Last found healthy: {when}. For much of the time, {_why(history, True)}."],
        )
    else:
        sentence = f"When last assessed ({when}), the chiller matched its healthy baseline."
        verdict = Verdict("healthy", "No fault found", [sentence])
    if earlier := len(history.spans["fault"]) + len(history.spans["uncertainty"]):
        verdict.headline = verdict.headline.replace("No fault found", "No fault found now")
        verdict.sentences.append(
            f"{counted(earlier, 'alarm')} on its health cleared during the period: see below."
        )
    return verdict


def _has_lapsed(history: History, judged: Judgement) -> bool:
    since, seconds = history.bins.end - judged.time, history.seconds_since_judged
    unwatched = since - seconds["off"] - sum(seconds[verdict] for verdict in VERDICTS)
    status = history.latest and history.latest.status
    blind = status == "learning" or (status == "bad_data" and "data" in history.active)
    return blind or since > DAY or unwatched > LAPSE_SECONDS


def _why(history: History, overall: bool = False) -> str:
    """The main reason for no verdict, since the last one or over the whole period."""
    seconds, span = history.seconds, history.duration
    if history.judged and not overall:
        seconds, span = history.seconds_since_judged, history.bins.end - history.judged.time
    passed_over: tuple[Status, ...] = (*VERDICTS, "off") if overall else VERDICTS
    reasons = {STATUSES[s][1]: seconds[s] for s in seconds if s not in passed_over}
    if history.latest and history.latest.status not in passed_over:
        reasons.setdefault(STATUSES[history.latest.status][1], 1)
    reasons["no data was recorded"] = round(span - seconds.total())
    return max(reasons, key=reasons.__getitem__)


def blind_spots(subject: Subject) -> list[str]:
    if lacking := subject.machine.lacking:
        return [f"No fault can be diagnosed without {listed(list(lacking))}."]
    coverage = _coverage(subject)
    spots = []
    if coverage.invisible:
        hidden = listed([fault_label(fault) for fault in coverage.invisible], "or")
        spots.append(f"These sensors cannot see {hidden}.")
    if coverage.alike:
        pairs = [listed([fault_label(fault) for fault in pair], "from") for pair in coverage.alike]
        spots.append(f"These sensors may not tell {'; or '.join(pairs)}.")
    return [
        *spots,
        f"Only the {len(FAULTS)} faults listed at the end can be named. Motor, bearing and drive "
        "faults are not watched, and a fault that was there when the baseline was taken counts "
        "as normal.",
    ]


def _coverage(subject: Subject) -> Coverage:
    """By what the last verdict rested on: a sensor may have failed, or be new to the baseline."""
    judged = subject.history.judged
    if judged is None or not judged.symptoms:
        return subject.model.coverage(subject.machine)
    names = {symptom.name for symptom in judged.symptoms}
    return subject.model.signatures.coverage(np.array([each.name in names for each in FEATURES]))
