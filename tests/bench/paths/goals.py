"""The targets of the data paths, and how a run stands against them."""

from collections.abc import Iterable, Iterator

from figures import Figures
from targets import Target, mean, worst

OVERHEAD_SECONDS = 50e-6
AUTO_SHARE = 0.85
# The GPU's driver has threads that wake now and then.
IDLE_PERCENT = 0.1


def ratios(figures: Iterable[Figures], method: str, to: str) -> list[float]:
    return [ratio for one in figures if (ratio := one.ratio(method, to))]


def times(figures: Iterable[Figures], method: str, unit: float = 1) -> list[float]:
    return [one.seconds[method] / unit for one in figures if method in one.seconds]


def highest(values: list[float]) -> float | None:
    return max(values, default=None)


def auto_share(figures: Figures) -> float | None:
    return worst(ratios([figures], "auto", "cpu") + ratios([figures], "auto", "gpu"))


def stored_targets(stored: list[Figures]) -> Iterator[Target]:
    timed = [one.seconds for one in stored if "kernel" in one.seconds]
    overheads = [seconds["rcs"] / (seconds["kernel"] + OVERHEAD_SECONDS) for seconds in timed]
    yield Target("mean time over the kernel's plus 50 us", mean(overheads), 1, at_most=True)
    yield Target("pipelined, mean share of the read ceiling", mean(ratios(stored, "pipelined", "ceiling")), 0.9)
    yield Target("mean speed against PyTorch (binding)", mean(ratios(stored, "rcs", "torch")), 1)


def auto_targets(auto: list[Figures]) -> Iterator[Target]:
    for place in ("inline", "shared", "stored"):
        shares = [share for one in auto if one.cell.group.startswith(place) and (share := auto_share(one))]
        missed = sum(share < AUTO_SHARE for share in shares)
        name = f"{place}, worst share of the better device ({missed} of {len(shares)} under)"
        yield Target(name, worst(shares), AUTO_SHARE)


def targets_of(case: str, figures: list[Figures]) -> Iterator[Target]:
    if case == "stored":
        yield from stored_targets(figures)
    elif case == "shared":
        yield Target("mean share of a threaded read", mean(ratios(figures, "rcs", "read")), 0.7)
        yield Target("mean speed against PyTorch on all cores (binding)", mean(ratios(figures, "rcs", "torch")), 1)
    elif case == "auto":
        yield from auto_targets(figures)
    elif case == "cores":
        yield Target("mean speed against NumPy", mean(ratios(figures, "rcs", "numpy")), 2)
        yield Target("worst speed against NumPy", worst(ratios(figures, "rcs", "numpy")), 1)
    elif case == "upload":
        yield Target("worst share of a bare pinned upload", worst(ratios(figures, "rcs", "upload")), 0.9)
    elif case == "inline":
        yield Target("worst share of a bare socket stream", worst(ratios(figures, "rcs", "stream")), 0.7)
    elif case == "tiny":
        yield Target("worst time over a bare socket echo's", highest(ratios(figures, "echo", "rcs")), 3, at_most=True)
    elif case == "latency":
        yield Target("worst 99th percentile, ms", highest(times(figures, "p99", 1e-3)), 3, at_most=True)
    elif case == "cli":
        yield Target("from start to exit, ms", highest(times(figures, "rcs", 1e-3)), 5, at_most=True)
    elif case == "clients":
        yield Target("worst throughput of 64 against 4", worst(ratios(figures, "64 clients", "4 clients")), 1)
    elif case == "idle":
        shares = [100 * one.seconds["processor"] / one.seconds["clock"] for one in figures if one.seconds]
        yield Target("percent of one core", highest(shares), IDLE_PERCENT, at_most=True)
