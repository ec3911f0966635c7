"""When a shelf or a maintenance ends. Neither may be forgotten for good."""

import time

from chillwatch import typed_times
from chillwatch.core.errors import InputError

MOST_DAYS = 90
ONE_SHIFT = "8h"


def expiry_of(length: str | None, until: str | None) -> float:
    now = time.time()
    if until is not None and length is not None:
        raise InputError("give --for or --until, not both")
    if until is not None:
        seconds = typed_times.moment(until, "--until", whole_day=True) - now
    elif (given := typed_times.duration(ONE_SHIFT if length is None else length)) is not None:
        seconds = given
    else:
        raise InputError(f"--for: {length!r} is not a duration; write it like 30m, 8h or 7d")
    if not 0 < seconds <= MOST_DAYS * 86_400:
        raise InputError(f"it must end in the future, and within {MOST_DAYS} days")
    return now + seconds
