"""How a figure is taken: the median of three batches of calls, after a warm-up."""

import random
import statistics
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Makes that many calls, waits for them, and returns the seconds for each.
Batch = Callable[[int], float]

BATCHES = 3
MOST_CALLS = 2000
MOST_QUIETING_SECONDS = 0.3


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


def running_threads() -> int:
    count = 0
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # it has just ended
            count += (task / "stat").read_text().rpartition(") ")[2].startswith("R")
    return count


def wait_until_quiet() -> None:
    """PyTorch's threads spin for a while after a call, on cores that whatever is timed next would use."""
    deadline = time.monotonic() + MOST_QUIETING_SECONDS
    while running_threads() > 1 and time.monotonic() < deadline:
        time.sleep(0.001)


class Turns:
    """Times several things in turns of a short batch each, so that a machine's drift reaches them all alike."""

    def __init__(self, batches: Mapping[str, Batch], batch_seconds: float) -> None:
        self.batches, self.batch_seconds = batches, batch_seconds
        self.estimates = {name: batch(1) for name, batch in batches.items()}
        self.samples: dict[str, list[float]] = {name: [] for name in batches}
        self.rounds = 0
        self.chance = random.Random(1)

    def take_turn(self, name: str) -> None:
        batch = self.batches[name]
        if self.estimates[name] < self.batch_seconds:
            batch(1)  # the one before has had the caches
        self.estimates[name] = batch(min(int(self.batch_seconds / self.estimates[name]) + 1, MOST_CALLS))
        self.samples[name].append(self.estimates[name])

    def run(self, seconds: float) -> dict[str, float]:
        """Goes on for that long, and for at least three rounds. Returns the medians of all turns so far."""
        names, least_rounds, deadline = list(self.batches), self.rounds + BATCHES, time.monotonic() + seconds
        while self.rounds < least_rounds or time.monotonic() < deadline:
            for name in self.chance.sample(names, len(names)):
                self.take_turn(name)
            self.rounds += 1
        return {name: statistics.median(samples) for name, samples in self.samples.items()}
