"""A daemon under test, with the connections and the buffers that its cases share."""

import ctypes
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property

import numpy as np
from cells import Cell
from figures import sized_cell
from memory import SharedMemory
from sample import Sample
from suites import MIB
from support.daemon import Daemon

from client import Client, Place, Sum

# Results of this size and more are written into a shared buffer.
INTO_BYTES = 256 << 10
# The daemon pins a buffer in the background, once the GPU has used it twice. That takes about 50 ms for each GiB.
USES_BEFORE_PINNING = 3
PINNING_SECONDS_PER_GIB = 0.2


def name_of(cell: Cell) -> str:
    return f"{cell.dtype}-{cell.rows}x{cell.columns}"


class Service:
    def __init__(self, library: ctypes.CDLL, sample: Sample, *arguments: object) -> None:
        self.library, self.sample = library, sample
        self.cleanup = ExitStack()
        # A request with the largest matrix is a little over that matrix's size.
        self.daemon = Daemon("--max-request", len(sample.memory.bytes) + MIB, *arguments)
        self.cleanup.enter_context(self.daemon)
        with self.daemon.connect() as connection:
            info = connection.call("info")
        self.threads: int = info["cpu"]["threads"]
        self.gpu: str | None = info["gpu"] and info["gpu"]["name"]
        self.client = self.cleanup.enter_context(self.connect())

    def close(self) -> None:
        self.cleanup.close()

    @property
    def is_running(self) -> bool:
        return self.daemon.process.poll() is None

    def connect(self) -> Client:
        return Client(self.library, self.daemon.path)

    @contextmanager
    def stream(self) -> Iterator[socket.socket]:
        with socket.socket(socket.AF_UNIX) as stream:
            stream.connect(str(self.daemon.path))
            yield stream

    @property
    def shared(self) -> Place:
        return self.client.buffer(self.sample.memory)

    @cached_property
    def shared_results(self) -> np.ndarray:
        return self.client.view(self.sample.shared_results)

    def sum(self, cell: Cell, place: Place, device: str = "auto", slot: int = 0) -> Sum:
        """Sums that are checked together each need a slot of their own."""
        is_into = cell.result_bytes >= INTO_BYTES and not isinstance(place, np.ndarray)
        room = self.shared_results[slot * cell.result_bytes :] if is_into else None
        return Sum(self.client, cell, place, device, room)

    def warm(self, memory: SharedMemory, size: int, *clients: Client) -> None:
        """Has the daemon map the start of `memory` for each client, and pin it."""
        cell = sized_cell("", "", size, None, "column")
        for client in clients or (self.client,):
            Sum(client, cell, client.buffer(memory), "cpu")(1)
            if self.gpu:
                Sum(client, cell, client.buffer(memory), "gpu")(USES_BEFORE_PINNING)
        if self.gpu:
            time.sleep(PINNING_SECONDS_PER_GIB * max(len(clients), 1) * max(len(memory.bytes) / (1024 * MIB), 0.01))

    def at_once(self, cells: list[Cell], action: Callable[[Client, Cell], None]) -> None:
        def act(cell: Cell) -> None:
            with self.connect() as client:
                action(client, cell)

        shapes = {name_of(cell): cell for cell in cells}
        with ThreadPoolExecutor(len(shapes)) as pool:
            list(pool.map(act, shapes.values()))

    @contextmanager
    def storing(self, cells: list[Cell]) -> Iterator[None]:
        """Their matrices are stored under name_of(cell) meanwhile. A put is slow, so they are made at once."""
        try:
            self.at_once(cells, lambda client, cell: client.put(name_of(cell), cell, self.sample.memory))
            yield
        finally:
            with suppress(RuntimeError):
                self.at_once(cells, lambda client, cell: client.drop(name_of(cell)))
