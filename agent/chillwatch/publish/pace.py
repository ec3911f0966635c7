"""How fast to publish to a broker that drops or refuses what exceeds its rate.

There is no limit until a message is lost. The pace then starts a little below what got through in
the second before, and rises ever faster until another is lost or the limit is forgotten.
"""

import math
from collections import deque

SLOWEST = 2.0  # messages a second
STEP_BACK = 0.9
STEEPEST_FALL = 0.7
GROWTH = 0.02  # of the pace, for each second squared since the loss
FIRST_GROWTH = 1.0  # a first loss may show only how large a burst the broker takes
FORGET_SECONDS = 60.0
BURST_SECONDS = 0.05
_REMEMBERED = 2000


class Pace:
    def __init__(self) -> None:
        self._accepted: deque[float] = deque(maxlen=_REMEMBERED)  # when each was sent
        self._base, self._first = math.inf, True
        self._slowed_at = self._next_at = -math.inf

    def _rate(self, now: float) -> float:
        since = now - self._slowed_at
        if since >= FORGET_SECONDS:
            return math.inf
        return self._base * (STEP_BACK + (FIRST_GROWTH if self._first else GROWTH) * since**2)

    @property
    def opens_at(self) -> float:
        return self._next_at

    def allowance(self, now: float, wanted: int) -> int:
        rate = self._rate(now)
        if now < self._next_at:
            return 0
        if rate == math.inf:
            return wanted
        return min(1 + int(min(now - self._next_at, BURST_SECONDS) * rate), wanted)

    def spend(self, now: float, messages: int) -> None:
        self._next_at = max(self._next_at, now - BURST_SECONDS) + messages / self._rate(now)

    def pause(self, until: float) -> None:
        self._next_at = max(self._next_at, until)

    def accepted(self, sent_at: float) -> None:
        self._accepted.append(sent_at)

    def lost(self, sent_at: float, now: float) -> None:
        # Until something gets through again, further losses say nothing of the new pace.
        if sent_at > self._slowed_at and (
            not self._accepted or self._accepted[-1] > self._slowed_at
        ):
            passed = sum(sent_at - 1 < each <= sent_at for each in self._accepted)
            self._first = self._rate(now) == math.inf
            floor = 0.0 if self._first else STEEPEST_FALL * self._base
            self._base, self._slowed_at = max(passed, floor, SLOWEST), now
