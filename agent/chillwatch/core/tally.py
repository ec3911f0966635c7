"""The delays before an alarm, counted in steady running."""

from msgspec import Struct

from chillwatch.core.decision import Thresholds
from chillwatch.core.finding import Finding, likely
from chillwatch.core.intake.quality import HOUR
from chillwatch.core.records import Fault

_LEAST_FINDINGS = 2  # one sample of an hourly log spans a whole delay
RENAMING_DELAYS = 12  # another fault's evidence must hold this much longer to replace a name


class Tally(Struct):
    """Doubt winds them back; one poor spell does not reset them."""

    suspect: Fault | None = None
    suspect_seconds: float = 0.0
    suspect_findings: int = 0
    abnormal_seconds: float = 0.0
    lingering_seconds: float = 0.0

    def count(self, finding: Finding, limits: Thresholds) -> None:
        seconds = finding.seconds
        if finding.support:
            if (suspect := finding.candidates[0].fault) != self.suspect:
                self.suspect, self.suspect_seconds, self.suspect_findings = suspect, 0.0, 0
            most = RENAMING_DELAYS * limits.fault_delay * HOUR
            self.suspect_seconds = min(self.suspect_seconds + seconds * finding.support, most)
            self.suspect_findings += 1
        elif self.suspect_seconds and (
            finding.verdict == "healthy" or not _leads(self.suspect, finding)
        ):
            slow = limits.fault_delay / limits.growing_delay if finding.view.onset == "ramp" else 1
            self.suspect_seconds = max(self.suspect_seconds - seconds * slow, 0.0)
            self.suspect_findings *= self.suspect_seconds > 0
        if finding.verdict == "healthy":
            self.abnormal_seconds = max(self.abnormal_seconds - seconds, 0.0)
        elif finding.verdict != "suspect":
            most = limits.uncertainty_delay * HOUR
            self.abnormal_seconds = min(self.abnormal_seconds + seconds, most)
        lingered = self.lingering_seconds + (seconds if finding.lingers else -seconds)
        self.lingering_seconds = min(max(lingered, 0.0), limits.suspect_delay * HOUR)

    def holds(self, hours: float) -> bool:
        return is_over(self.suspect_seconds, hours) and self.suspect_findings >= _LEAST_FINDINGS

    def is_abnormal(self, limits: Thresholds) -> bool:
        lingers = is_over(self.lingering_seconds, limits.suspect_delay)
        return lingers or is_over(self.abnormal_seconds, limits.uncertainty_delay)


def is_over(counted: float, delay_hours: float) -> bool:
    return counted >= 0.99 * delay_hours * HOUR  # poll jitter must not cost a whole spell


def _leads(fault: Fault | None, finding: Finding) -> bool:
    return [each.fault for each in likely(finding.candidates)[:1]] == [fault]
