"""Messages that bypass the library: a request with its matrix inline, and the same bytes to a bare process."""

import ctypes
import socket
import struct
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgpack
import numpy as np
from cells import Cell
from library import WireCall
from native import checked
from timing import Batch

# An answer's bytes besides its results, or an error's text.
ANSWER_SPARE_BYTES = 4096


def request_head(cell: Cell, device: str, size: int) -> bytes:
    """A request up to the first of its matrix's `size` bytes, which end it."""
    matrix = {"dtype": cell.dtype, "shape": [cell.rows, cell.columns], "data": b""}
    packed: bytes = msgpack.packb([0, 1, "reduce", [{"per": cell.per, "device": device, "matrix": matrix}]])
    return packed.removesuffix(msgpack.packb(b"")) + struct.pack(">BI", 0xC6, size)


def wire_call(stream: socket.socket, head: bytes, data: np.ndarray, answer: np.ndarray) -> WireCall:
    return WireCall(stream.fileno(), head, len(head), data.ctypes.data, len(data), answer.ctypes.data, len(answer))


class InlineSum:
    """Round trips on `stream`, for the matrix at the start of `memory`."""

    def __init__(
        self, library: ctypes.CDLL, stream: socket.socket, cell: Cell, memory: np.ndarray, device: str = "auto"
    ) -> None:
        self.library = library
        self.data = memory[: cell.bytes_moved - cell.result_bytes]
        self.answer = np.ones(cell.result_bytes + ANSWER_SPARE_BYTES, np.uint8)
        self.call = wire_call(stream, request_head(cell, device, len(self.data)), self.data, self.answer)
        self.answers: Counter[str] = Counter()
        self.results = np.empty(0, np.uint8)

    def __call__(self, calls: int) -> float:
        seconds = checked(self.library.rcs_bench_wire(self.call, calls))
        _, _, error, result = msgpack.unpackb(self.answer[: self.call.answer_size].data)
        if error:
            raise RuntimeError(error)
        self.answers[result["device"]] += 1
        self.results = np.frombuffer(result["data"], np.uint8)
        return seconds


@contextmanager
def bare_exchange(
    library: ctypes.CDLL, build: Path, data: np.ndarray, buffer_size: int, answer_size: int
) -> Iterator[Batch]:
    """Another process reads `data` into a buffer of that size, and answers."""
    ours, theirs = socket.socketpair()
    command = [str(word) for word in (build / "bin/rcs-bench-peer", len(data), buffer_size, answer_size)]
    with theirs:
        peer = subprocess.Popen(command, stdin=theirs)
    with peer, ours:
        answer = np.ones(answer_size, np.uint8)
        call = wire_call(ours, b"", data, answer)
        yield lambda calls: checked(library.rcs_bench_bare(call, calls))
