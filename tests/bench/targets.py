"""The speed targets, and how a run stands against them."""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from records import Record

# The least share of the ceiling, for the geometric mean of each group of these suites.
GROUP_SHARES = {"types": 0.85, "ops": 0.85, "layouts": 0.85, "data": 0.80}
FEW_ELEMENTS = 4


class Target(NamedTuple):
    name: str
    figure: float | None  # None if the run lacks what it needs
    limit: float
    at_most: bool = False

    @property
    def is_met(self) -> bool:
        return self.figure is not None and (self.figure <= self.limit if self.at_most else self.figure >= self.limit)


def ratios(records: list[Record], method: str = "rcs", to: str = "ceiling") -> list[float]:
    return [ratio for record in records if (ratio := record.ratio(method, to))]


def mean(values: list[float]) -> float | None:
    return statistics.geometric_mean(values) if values else None


def worst(values: list[float]) -> float | None:
    return min(values, default=None)


def by_group(records: list[Record]) -> dict[str, list[Record]]:
    return {record.cell.group: [r for r in records if r.cell.group == record.cell.group] for record in records}


def grid_targets(records: list[Record]) -> Iterator[Target]:
    few = [record for record in records if record.cell.length <= FEW_ELEMENTS]
    many = [record for record in records if record.cell.length > FEW_ELEMENTS]
    yield Target("mean share of the best peer in each cell", mean(ratios(records, to="best peer")), 1)
    yield Target("mean share of the ceiling", mean(ratios(records)), 0.92)
    yield Target(f"worst share of the ceiling, over {FEW_ELEMENTS} elements to a result", worst(ratios(many)), 0.80)
    yield Target("worst share of the best peer, likewise", worst(ratios(many, to="best peer")), 0.95)
    yield Target(f"worst share of the ceiling, up to {FEW_ELEMENTS} elements to a result", worst(ratios(few)), 0.70)


def exact_slowdowns(records: list[Record]) -> Iterator[float]:
    speeds = {replace(record.cell, group=""): record.speeds["rcs"] for record in records if "rcs" in record.speeds}
    for cell, speed in speeds.items():
        if cell.data == "open" and (ordinary := speeds.get(replace(cell, data="normal"))):
            yield ordinary / speed


def targets_of(suite: str, records: list[Record]) -> Iterator[Target]:
    if suite == "grid":
        yield from grid_targets(records)
    elif suite == "exact":
        yield Target("worst slowdown of the exact pass", max(exact_slowdowns(records), default=None), 20, at_most=True)
    elif suite == "cores":
        yield Target("mean share of a threaded read", mean(ratios(records)), 0.75)
    elif suite == "thread":
        yield Target("mean speed against NumPy", mean(ratios(records, to="numpy")), 2)
        yield Target("worst speed against NumPy", worst(ratios(records, to="numpy")), 0.8)
    elif suite == "small":
        for name, group in by_group(records).items():
            yield Target(f"{name}, mean speed against PyTorch", mean(ratios(group, to="torch")), 1)
    else:
        for name, group in by_group(records).items():
            yield Target(f"{name}, mean share of the ceiling", mean(ratios(group)), GROUP_SHARES[suite])
