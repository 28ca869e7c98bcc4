"""The Markdown of a run: every cell's figures, and the shorter summary that ends the output."""

from collections.abc import Iterator

from figures import Figures, cell_name
from goals import AUTO_SHARE, auto_share, ratios, targets_of
from report import MOST_PROBLEMS, number, table, target_row
from targets import mean

WORST_CELLS = 12
# Pairs of methods whose speeds are compared, wherever a case has both.
COMPARISONS = (
    *(("rcs", to) for to in ("kernel", "read", "upload", "stream", "kept stream", "echo", "numpy", "torch")),
    ("pipelined", "ceiling"),
    ("malloc", "numpy"),
    ("shared", "numpy"),
    ("shared", "torch"),
    ("file", "numpy file"),
    ("64 clients", "4 clients"),
)


def of_case(figures: list[Figures], case: str) -> list[Figures]:
    return [one for one in figures if one.cell.suite == case]


def time_text(figures: Figures, method: str) -> str:
    if method not in figures.seconds:
        return "-"
    microseconds, device = figures.seconds[method] * 1e6, figures.devices.get(method, method)
    return f"{microseconds:.{1 if microseconds < 1000 else 0}f}" + ("" if device == method else f" {device}")


def cells_table(figures: list[Figures]) -> str:
    methods = list(dict.fromkeys(method for one in figures for method in one.seconds))
    columns = {f"{a} : {b}": [one.ratio(a, b) for one in figures] for a, b in COMPARISONS}
    columns["auto : better"] = [auto_share(one) for one in figures]
    columns = {name: values for name, values in columns.items() if any(values)}
    rows = [["group", "cell", *methods, *columns]]
    for index, one in enumerate(figures):
        shares = [number(values[index]) for values in columns.values()]
        rows.append([one.cell.group, cell_name(one.cell), *(time_text(one, method) for method in methods), *shares])
    return table(rows)


def means_list(figures: list[Figures]) -> str:
    """A line for each group, with the geometric means of its cells."""
    lines = []
    for case, name in dict.fromkeys((one.cell.suite, one.cell.group) for one in figures):
        group = [one for one in of_case(figures, case) if one.cell.group == name]
        methods = dict.fromkeys(method for one in group for method in one.seconds)
        seconds = {method: mean([time for one in group if (time := one.seconds.get(method))]) for method in methods}
        times = ", ".join(f"{method} {(time or 0) * 1e6:.1f}" for method, time in seconds.items())
        shares = ", ".join(f"{a}:{b} {share:.2f}" for a, b in COMPARISONS if (share := mean(ratios(group, a, b))))
        lines.append(f"- {case}, {name}: {times} us. {shares}".rstrip())
    return "\n".join(lines)


def checks_summary(figures: list[Figures]) -> str:
    checks = [one.check for one in figures]
    counts = ", ".join(f"{checks.count(check)} {check}" for check in dict.fromkeys(checks))
    troubled = sorted((one for one in figures if one.problems), key=lambda one: one.is_sound)
    problems = [f"{one.cell}: {one.problems}" for one in troubled[:MOST_PROBLEMS]]
    if len(troubled) > MOST_PROBLEMS:
        problems.append(f"and {len(troubled) - MOST_PROBLEMS} more in the CSV")
    return "\n".join([f"{len(figures)} cells: {counts}", *problems])


def details(figures: list[Figures]) -> Iterator[str]:
    yield "Times are microseconds for a call, with the devices that answered. `a : b` is a's speed over b's."
    for case in dict.fromkeys(one.cell.suite for one in figures):
        yield f"## {case}"
        yield cells_table(of_case(figures, case))


def summary(figures: list[Figures], cases: list[str], left_out: dict[str, str]) -> Iterator[str]:
    yield "## Geometric means"
    yield means_list([one for one in figures if one.cell.suite != "auto" and one.seconds])
    if slow := [one for one in figures if (auto_share(one) or 1) < AUTO_SHARE]:
        yield "## The worst cells of auto"
        yield cells_table(sorted(slow, key=lambda one: auto_share(one) or 0)[:WORST_CELLS])
    yield "## Targets"
    rows = [target_row(case, target) for case in cases for target in targets_of(case, of_case(figures, case))]
    yield table([["target", "figure", "limit", "verdict"], *rows])
    if left_out:
        yield "\n".join(f"- The case {case} is left out: {reason}." for case, reason in left_out.items())
    yield checks_summary(figures)
