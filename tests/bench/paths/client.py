"""A connection through librcs-client, and the sums that are timed on it."""

import ctypes
from collections import Counter
from contextlib import ExitStack
from ctypes import byref, c_void_p
from pathlib import Path
from typing import Protocol, Self

import numpy as np
from cells import DTYPES, Cell
from library import LibraryCall
from memory import SharedMemory

DEVICES = ("auto", "cpu", "gpu", "both")
POISON = 0xA5

# Where a matrix is: in this process's own memory, at the start of an attached buffer, or stored under a name.
Place = np.ndarray | c_void_p | str


class Timed(Protocol):
    """A batch of sums from the daemon."""

    answers: Counter[str]  # the devices that ended its batches

    @property
    def results(self) -> np.ndarray: ...
    def __call__(self, calls: int) -> float: ...


class Client:
    """It owns the buffers and the requests that it makes."""

    def __init__(self, library: ctypes.CDLL, path: Path) -> None:
        self.library = library
        self.handle = c_void_p()
        self.require(library.rcs_connect(bytes(path), byref(self.handle)) == 0)
        self.cleanup = ExitStack()
        self.buffers: dict[SharedMemory, c_void_p] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.library.rcs_disconnect(self.handle)
        self.cleanup.close()

    def require(self, success: bool) -> None:
        if not success:
            raise RuntimeError(self.library.rcs_error_message(self.handle).decode())

    def attach(self, fd: int) -> c_void_p:
        buffer = c_void_p()
        self.require(self.library.rcs_buffer_attach(self.handle, fd, byref(buffer)) == 0)
        self.cleanup.callback(self.library.rcs_buffer_destroy, buffer)
        return buffer

    def buffer(self, memory: SharedMemory) -> c_void_p:
        if memory not in self.buffers:
            self.buffers[memory] = self.attach(memory.fd)
        return self.buffers[memory]

    def view(self, memory: SharedMemory) -> np.ndarray:
        """The library's own mapping of `memory`. Results that are written there go by `into`."""
        address = self.library.rcs_buffer_data(self.buffer(memory))
        return np.frombuffer((ctypes.c_uint8 * len(memory.bytes)).from_address(address), np.uint8)

    def request(self, cell: Cell, place: Place, device: str = "auto") -> int:
        library, dtype = self.library, DTYPES[cell.dtype].code
        request: int = library.rcs_request_create()
        self.cleanup.callback(library.rcs_request_destroy, request)
        if isinstance(place, str):
            library.rcs_request_set_name(request, place.encode())
        elif isinstance(place, np.ndarray):
            library.rcs_request_set_matrix(request, dtype, place.ctypes.data, cell.rows, cell.columns)
        else:
            library.rcs_request_set_buffer(request, dtype, place, 0, cell.rows, cell.columns)
        library.rcs_request_set_per(request, cell.per == "column")
        library.rcs_request_set_device(request, DEVICES.index(device))
        return request

    def put(self, name: str, cell: Cell, memory: SharedMemory) -> None:
        request = self.request(cell, self.buffer(memory))
        self.require(self.library.rcs_put_request(self.handle, name.encode(), request, None, 0, None) == 0)

    def drop(self, name: str) -> None:
        self.require(self.library.rcs_drop(self.handle, name.encode()) == 0)


class Sum:
    """Round trips of rcs_reduce(). The results go to the start of `room`, or to new memory."""

    def __init__(
        self, client: Client, cell: Cell, place: Place, device: str = "auto", room: np.ndarray | None = None
    ) -> None:
        self.client, self.place = client, place
        self.results = np.empty(cell.result_bytes, np.uint8) if room is None else room[: cell.result_bytes]
        self.results[:] = POISON
        request = client.request(cell, place, device)
        self.call = LibraryCall(client.handle, request, self.results.ctypes.data, cell.result_bytes)
        self.answers: Counter[str] = Counter()

    def noted(self, seconds: float) -> float:
        self.client.require(seconds >= 0)
        self.answers[DEVICES[self.client.library.rcs_request_answer_device(self.call.request)]] += 1
        return seconds

    def __call__(self, calls: int) -> float:
        return self.noted(self.client.library.rcs_bench_round_trips(self.call, calls))


class Group:
    """Equal sums that run at once."""

    def __init__(self, sums: list[Sum]) -> None:
        self.sums = sums
        self.library = sums[0].client.library
        self.calls = (LibraryCall * len(sums))(*(member.call for member in sums))
        self.answers = sums[0].answers

    @property
    def results(self) -> np.ndarray:
        first, *others = (member.results for member in self.sums)
        return first if all(np.array_equal(first, other) for other in others) else np.full_like(first, POISON)


class Pipeline(Group):
    """On one client. A batch takes every sum at least once."""

    def __call__(self, calls: int) -> float:
        depth = len(self.sums)
        return self.sums[0].noted(self.library.rcs_bench_pipeline(self.calls, depth, max(calls, depth)))


class Crowd(Group):
    """Each on a client and a thread of its own. A batch lasts for `seconds`, however many calls that is."""

    def __init__(self, sums: list[Sum], seconds: float) -> None:
        super().__init__(sums)
        self.seconds = seconds

    def __call__(self, _: int) -> float:
        return self.sums[0].noted(self.library.rcs_bench_crowd(self.calls, len(self.sums), self.seconds))
