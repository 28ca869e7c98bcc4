"""How a figure is taken: the median of three batches of calls, after a warm-up."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Makes that many calls, waits for them, and returns the seconds for each.
Batch = Callable[[int], float]

BATCHES = 3
MOST_CALLS = 2000


@dataclass(frozen=True)
class Pace:
    batch_seconds: float
    slow_seconds: float  # a call this long is its own figure
    compiles: bool  # whether the first call may do much more than later ones


def seconds_per_call(batch: Batch, pace: Pace) -> float:
    estimate = batch(1)
    if pace.compiles or estimate < pace.slow_seconds:
        estimate = batch(1)
    if estimate >= pace.slow_seconds:
        return estimate
    calls = min(int(pace.batch_seconds / estimate) + 1, MOST_CALLS)
    return statistics.median(batch(calls) for _ in range(BATCHES))


def by_the_clock(call: Callable[[], Any], wait: Callable[[Any], object] = lambda _: None) -> Batch:
    """`wait` gets what the last call returned, and returns when all of them are done."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls - 1):
            call()
        wait(call())
        return (time.perf_counter() - start) / calls

    return batch
