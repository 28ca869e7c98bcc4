"""What was measured for a cell, and its form in the CSV."""

import csv
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TextIO

from cells import Cell

PEERS = ("jax", "torch", "cupy", "gemv", "numpy")
SPEEDS = ("ceiling", "rcs", *PEERS)
NOTES = ("kernel", "check", "problems", "machine")


@dataclass
class Record:
    cell: Cell
    speeds: dict[str, float] = field(default_factory=dict)  # in GB/s
    kernel: str = ""
    check: str = "unchecked"  # or "right", "wrong" or "failed"
    problems: str = ""
    machine: str = ""

    @property
    def is_sound(self) -> bool:
        return self.check in ("right", "unchecked")

    def ratio(self, method: str, to: str = "ceiling") -> float | None:
        """Either may be "best peer". None unless both were measured."""
        speeds = self.speeds | {"best peer": max(self.speeds.get(peer, 0) for peer in PEERS)}
        return speeds[method] / speeds[to] if speeds.get(method) and speeds.get(to) else None


class RecordWriter:
    """Flushes each line, so that a run that is cut short leaves its figures behind."""

    def __init__(self, file: TextIO) -> None:
        self.file = file
        self.writer = csv.DictWriter(file, [*(key.name for key in fields(Cell)), *SPEEDS, *NOTES], lineterminator="\n")
        self.writer.writeheader()

    def write(self, record: Record) -> None:
        speeds = {method: f"{speed:.6g}" for method, speed in record.speeds.items()}
        self.writer.writerow(asdict(record.cell) | speeds | {note: getattr(record, note) for note in NOTES})
        self.file.flush()


def parse_record(line: dict[str, str]) -> Record:
    parsers = {str: str, int: int, bool: "True".__eq__}
    cell = Cell(*(parsers[key.type](line[key.name]) for key in fields(Cell)))
    speeds = {method: float(line[method]) for method in SPEEDS if line[method]}
    return Record(cell, speeds, *(line[note] for note in NOTES))


def read_records(path: Path) -> list[Record]:
    with path.open(newline="") as file:
        return [parse_record(line) for line in csv.DictReader(file)]
