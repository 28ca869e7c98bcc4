"""The text that a run prints. Tables are Markdown, and every mean is geometric."""

from collections.abc import Iterator

from records import PEERS, Record
from targets import Target, by_group, mean, ratios, targets_of, worst

WORST_CELLS = 8
MOST_PROBLEMS = 10


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def progress_line(record: Record) -> str:
    speed = f"{record.speeds.get('rcs', 0):7.1f} GB/s {number(record.ratio('rcs'))}"
    peers = "".join(f" {peer} {number(record.ratio(peer))}" for peer in PEERS if peer in record.speeds)
    return f"{record.cell!s:<44} {speed} {record.kernel:<17} {record.check}{peers} {record.problems}".rstrip()


def shares_table(records: list[Record]) -> str:
    methods = [method for method in ("rcs", "best peer", *PEERS) if ratios(records, method)]
    rows = [["share of the ceiling", "cells", "ceiling, GB/s", *(f"{method} (worst)" for method in methods)]]
    for name, group in (by_group(records) | {"all": records}).items():
        ceiling = mean([record.speeds["ceiling"] for record in group if "ceiling" in record.speeds]) or 0
        shares = [f"{number(mean(values))} ({number(worst(values))})" for values in (ratios(group, m) for m in methods)]
        rows.append([name, str(len(group)), f"{ceiling:.1f}", *shares])
    return table(rows)


def worst_cells_table(records: list[Record], to: str) -> str:
    ranked = sorted((record for record in records if record.ratio("rcs", to)), key=lambda r: r.ratio("rcs", to) or 0)
    rows = [[f"worst against the {to}", "kernel", "of the ceiling", "of the best peer"]]
    for record in ranked[:WORST_CELLS]:
        shares = [number(record.ratio("rcs", other)) for other in ("ceiling", "best peer")]
        rows.append([str(record.cell), record.kernel, *shares])
    return table(rows)


def target_row(suite: str, target: Target) -> list[str]:
    verdict = "not measured" if target.figure is None else "met" if target.is_met else "MISSED"
    limit = f"{'<=' if target.at_most else '>='} {target.limit}"
    return [f"{suite}: {target.name}", number(target.figure), limit, verdict]


def checks_summary(records: list[Record]) -> str:
    checks = [record.check for record in records]
    counts = ", ".join(f"{checks.count(check)} {check}" for check in dict.fromkeys(checks))
    problems = [
        f"{record.cell}: {record.problems}" for record in sorted(records, key=lambda r: r.is_sound) if record.problems
    ]
    if len(problems) > MOST_PROBLEMS:
        problems[MOST_PROBLEMS:] = [f"and {len(problems) - MOST_PROBLEMS} more in the CSV"]
    return "\n".join([f"{len(records)} cells: {counts}", *problems])


def paragraphs(records: list[Record]) -> Iterator[str]:
    suites = {record.cell.suite: [r for r in records if r.cell.suite == record.cell.suite] for record in records}
    for suite, members in suites.items():
        yield f"## {suite} ({members[0].machine})"
        yield shares_table(members)
        yield from (worst_cells_table(members, to) for to in ("ceiling", "best peer") if ratios(members, to=to))
    yield "## Targets"
    rows = [target_row(suite, target) for suite, members in suites.items() for target in targets_of(suite, members)]
    yield table([["target", "figure", "limit", "verdict"], *rows])
    yield checks_summary(records)


def summary(records: list[Record]) -> str:
    return "\n\n".join(paragraphs(records)) + "\n"
