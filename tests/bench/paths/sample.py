"""The random data of a run, and its right sums. Every matrix is the start of one shared buffer."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

import numpy as np
from cells import DTYPES, Cell
from cpu_side import page_aligned
from exact import WrongResultError, check_sample
from memory import SharedMemory
from native import CpuEngine
from peers import TorchPeer

CHUNK_BYTES = 4 << 20
SAMPLE_ELEMENTS = 1 << 16


def in_chunks(size: int, work: Callable[[slice], object]) -> None:
    chunks = [slice(start, min(start + CHUNK_BYTES, size)) for start in range(0, size, CHUNK_BYTES)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(work, chunks))


def fill(memory: np.ndarray, dtype: str, chunk: slice) -> None:
    generator = np.random.Generator(np.random.SFC64(chunk.start))
    elements = memory[chunk].view(DTYPES[dtype].name)
    if elements.dtype.kind == "f":
        elements[:] = generator.standard_normal(len(elements), np.float64 if dtype == "f64" else np.float32)
    else:
        memory[chunk].view(np.uint64)[:] = generator.bit_generator.random_raw(elements.nbytes // 8)


class Contents:
    """What a buffer holds until it is filled again, and the copies of that in other kinds of memory."""

    def __init__(self, memory: np.ndarray, dtype: str) -> None:
        self.shared, self.dtype = memory, dtype
        in_chunks(len(memory), partial(fill, memory, dtype))

    @cached_property
    def private(self) -> np.ndarray:
        copy = np.empty_like(self.shared)
        in_chunks(len(copy), lambda chunk: np.copyto(copy[chunk], self.shared[chunk]))
        return copy

    @cached_property
    def torch(self) -> TorchPeer:
        return TorchPeer(self.shared)


class Sample:
    def __init__(self, size: int, engine: CpuEngine) -> None:
        self.engine = engine
        self.memory = SharedMemory(size)
        self.contents: Contents | None = None

    @cached_property
    def spare_results(self) -> np.ndarray:
        """Room for a peer's results, or for the right ones. No cell has fewer than two elements to a result."""
        return page_aligned(len(self.memory.bytes) // 2)

    @cached_property
    def shared_results(self) -> SharedMemory:
        memory = SharedMemory(len(self.spare_results))
        in_chunks(len(memory.bytes), lambda chunk: memory.bytes[chunk].fill(1))
        return memory

    def load(self, dtype: str, size: int) -> Contents:
        if not self.contents or self.contents.dtype != dtype or len(self.contents.shared) < size:
            self.contents = Contents(self.memory.bytes[:size], dtype)
        return self.contents

    def check(self, cell: Cell, results: dict[str, np.ndarray]) -> None:
        """All results against the CPU engine in this process, and a sample of those against big integers."""
        right = self.spare_results[: cell.result_bytes]
        self.engine.reduce(cell, self.memory.bytes.ctypes.data, right.ctypes.data, 1)
        check_sample(cell, self.memory.bytes, right, SAMPLE_ELEMENTS // cell.length)
        for method, found in results.items():
            if not np.array_equal(found.view(np.uint32), right.view(np.uint32)):
                raise WrongResultError(f"the results of {method} differ from the CPU engine's")
