"""Takes every figure of a cell, on either device. A failure is noted in the cell's record, and the run goes on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from cells import Cell
from exact import WrongResultError
from records import Record
from suites import SUITES
from timing import Batch, Pace, seconds_per_call


class Side(Protocol):
    """A device with its buffers. Times are seconds per call."""

    name: str
    peer_pace: Pace

    def load(self, cell: Cell) -> None: ...
    def time_read(self, cell: Cell) -> float: ...
    def time_ours(self, cell: Cell) -> tuple[float, bytes | None]: ...
    def check(self, cell: Cell) -> None: ...
    def peer(self, name: str, cell: Cell) -> Batch | None: ...
    def close(self) -> None: ...


@contextmanager
def noting_failure(record: Record, method: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if method == "rcs":
            record.check = "wrong" if isinstance(error, WrongResultError) else "failed"
        first_line = str(error).strip().partition("\n")[0][:200]
        record.problems += f"[{method}: {type(error).__name__}: {first_line}]"


class Measurer:
    def __init__(self, side: Side, peers: set[str], check: bool) -> None:
        self.side, self.peers, self.check = side, peers, check
        self.ceilings: dict[tuple[str, str], float] = {}

    def ceiling(self, cell: Cell) -> float:
        """It is measured again for each group, so that it follows a machine whose speed drifts."""
        key = (cell.suite, cell.group)
        if key not in self.ceilings:
            self.ceilings[key] = cell.size / self.side.time_read(cell) / 1e9
        return self.ceilings[key]

    def measure_ours(self, record: Record) -> None:
        cell = record.cell
        self.side.load(cell)
        record.speeds["ceiling"] = self.ceiling(cell)
        seconds, kernel = self.side.time_ours(cell)
        record.speeds["rcs"], record.kernel = cell.bytes_moved / seconds / 1e9, (kernel or b"").decode()
        if self.check:
            self.side.check(cell)
            record.check = "right"

    def measure_peer(self, record: Record, peer: str) -> None:
        if batch := self.side.peer(peer, record.cell):
            record.speeds[peer] = record.cell.bytes_moved / seconds_per_call(batch, self.side.peer_pace) / 1e9

    def measure(self, cell: Cell) -> Record:
        record = Record(cell, machine=self.side.name)
        with noting_failure(record, "rcs"):
            self.measure_ours(record)
        for peer in SUITES[cell.suite].peers:
            if peer in self.peers and "ceiling" in record.speeds:
                with noting_failure(record, peer):
                    self.measure_peer(record, peer)
        return record
