"""Cells on the CPU: our engine, a threaded read, NumPy and PyTorch, all on one buffer."""

from functools import partial
from pathlib import Path

import numpy as np
from cells import DTYPES, Cell
from exact import WrongResultError, check_sample
from native import CpuEngine
from timing import Batch, Pace, by_the_clock, seconds_per_call

PACE = Pace(batch_seconds=0.025, slow_seconds=0.2, compiles=False)
READ_PACE = Pace(batch_seconds=0.05, slow_seconds=0.2, compiles=False)
# Which number of streams reads fastest depends on the processor.
READ_STREAMS = (1, 2, 4)
SAMPLE_ELEMENTS = 1 << 20
PAGE = 4096


def page_aligned(size: int) -> np.ndarray:
    memory = np.ones(size + PAGE, np.uint8)
    return memory[-memory.ctypes.data % PAGE :][:size]


def processor_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "CPU")


class CpuSide:
    peer_pace = PACE

    def __init__(self, build: Path, cells: list[Cell]) -> None:
        self.engines = {"cores": CpuEngine(build, 0), "thread": CpuEngine(build, 1)}
        self.buffer = page_aligned(max(cell.buffer_bytes for cell in cells))
        self.results = page_aligned(max(cell.result_bytes for cell in cells))
        self.other_results = page_aligned(len(self.results))
        self.dtype = ""
        engine = self.engines["cores"]
        self.name = f"{processor_name()}, {engine.threads} threads, {engine.simd}"

    def close(self) -> None:
        for engine in self.engines.values():
            engine.close()

    def load(self, cell: Cell) -> None:
        if cell.dtype == self.dtype:
            return
        generator = np.random.default_rng(1)
        if cell.is_float:
            size = DTYPES[cell.dtype].size
            elements = self.buffer[: len(self.buffer) // size * size].view(DTYPES[cell.dtype].name)
            elements[:] = generator.standard_normal(len(elements), np.float64 if size == 8 else np.float32)
        else:
            self.buffer[:] = generator.integers(0, 256, len(self.buffer), np.uint8)
        self.dtype = cell.dtype

    def time_read(self, cell: Cell) -> float:
        read = partial(self.engines[cell.suite].read, self.buffer.ctypes.data, cell.size)
        return min(seconds_per_call(partial(read, streams), READ_PACE) for streams in READ_STREAMS)

    def time_ours(self, cell: Cell) -> tuple[float, bytes | None]:
        engine = self.engines[cell.suite]
        self.results[: cell.result_bytes] = 0xA5
        batch = partial(engine.reduce, cell, self.buffer.ctypes.data, self.results.ctypes.data)
        return seconds_per_call(batch, PACE), engine.kernel.value

    def check(self, cell: Cell) -> None:
        """A sample against big integers, and all of the results against a run with another number of threads."""
        check_sample(cell, self.buffer, self.results, max(1, SAMPLE_ELEMENTS // cell.length))
        ours, others = self.results[: cell.result_bytes], self.other_results[: cell.result_bytes]
        others[:] = 0x5A
        other = self.engines["thread" if cell.suite == "cores" else "cores"]
        other.reduce(cell, self.buffer.ctypes.data, others.ctypes.data, 1)
        if not np.array_equal(ours.view(np.uint32), others.view(np.uint32)):
            raise WrongResultError("one thread and all cores give different results")

    def peer(self, name: str, cell: Cell) -> Batch | None:
        matrix = np.ndarray((cell.rows, cell.columns), DTYPES[cell.dtype].name, self.buffer)
        out = self.other_results[: cell.result_bytes].view(DTYPES[cell.result].name)
        if name == "numpy":
            return by_the_clock(partial(np.sum, matrix, axis=cell.axis, dtype=out.dtype, out=out))
        import torch

        # PyTorch has no sum in uint64.
        sums = torch.from_numpy(out if cell.is_float else out.view(np.int64))
        return by_the_clock(partial(torch.sum, torch.from_numpy(matrix), cell.axis, dtype=sums.dtype, out=sums))
