"""Time several functions side by side."""

import time
from collections.abc import Callable


def seconds_per_call(*contenders: Callable[[], object], calls: int, rounds: int = 7) -> list[float]:
    """Best CPU time of each contender. Rounds interleave, so that a busy spell hits all alike."""
    best = [float("inf")] * len(contenders)
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            start = time.process_time()
            for _ in range(calls):
                contender()
            best[index] = min(best[index], (time.process_time() - start) / calls)
    return best
