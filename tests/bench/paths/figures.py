"""What was measured for a cell on some path, and its form in the CSV."""

import csv
from dataclasses import dataclass, field
from typing import TextIO

from cells import DTYPES, Cell

KIB = 1 << 10
COLUMNS = ("case", "group", "dtype", "rows", "columns", "per", "method", "us", "GB/s", "device", "check", "problems")


@dataclass
class Figures:
    """The cell's suite is the case. A method is one way to get its sums, or a reference."""

    cell: Cell
    seconds: dict[str, float] = field(default_factory=dict)  # per call, by method
    devices: dict[str, str] = field(default_factory=dict)  # which answered, by method
    check: str = "unchecked"  # or "right", "wrong" or "failed"
    problems: str = ""

    @property
    def is_sound(self) -> bool:
        return self.check in ("right", "unchecked")

    def speed(self, method: str) -> float:
        """In GB/s."""
        return self.cell.bytes_moved / self.seconds[method] / 1e9

    def ratio(self, method: str, to: str) -> float | None:
        """Of speeds. None unless both were measured."""
        return self.seconds[to] / self.seconds[method] if self.seconds.get(method) and to in self.seconds else None


def size_name(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 3)
    return f"{size / KIB**power:g} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def cell_name(cell: Cell) -> str:
    return f"{cell.dtype} {cell.rows}x{cell.columns} {cell.per}"


def sized_cell(case: str, group: str, size: int, columns: int | None, per: str) -> Cell:
    """An f32 matrix of about `size` bytes, which is square unless it is given its columns."""
    elements = size // DTYPES["f32"].size
    columns = columns or int(elements**0.5)
    return Cell(case, group, size, "f32", max(1, elements // columns), columns, per)


class FiguresWriter:
    """A line for each method. They are flushed, so that a run that is cut short leaves its figures behind."""

    def __init__(self, file: TextIO) -> None:
        self.file = file
        self.writer = csv.writer(file, lineterminator="\n")
        self.writer.writerow(COLUMNS)

    def write(self, figures: Figures) -> None:
        cell = figures.cell
        what = (cell.suite, cell.group, cell.dtype, cell.rows, cell.columns, cell.per)
        timings = [
            (method, f"{seconds * 1e6:.2f}", f"{figures.speed(method):.5g}" if seconds else "")
            for method, seconds in figures.seconds.items()
        ]
        for timing in timings or [("", "", "")]:
            self.writer.writerow((*what, *timing, figures.devices.get(timing[0]), figures.check, figures.problems))
        self.file.flush()
