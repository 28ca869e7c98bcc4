"""The daemon with several clients, and with none."""

import os
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from cells import Cell
from figures import KIB, size_name, sized_cell
from memory import SharedMemory
from rig import Rig
from service import Service, name_of
from suites import MIB
from timing import Turns

from client import Client, Crowd, Place, Sum

SMALL_BYTES = 4 * MIB
LATENCY_SECONDS = 0.6
LEAST_LATENCIES = 20
# So that requests do not fall into step with the pieces of the other client's.
MOST_PAUSE_SECONDS = 0.0005
CROWDS = (4, 64)
CROWD_SECONDS = 0.07
SETTLING_SECONDS = 0.2
IDLE_SECONDS = 1.0


def small_shared_copy(rig: Rig) -> SharedMemory:
    memory = SharedMemory(min(SMALL_BYTES, rig.size))
    memory.bytes[:] = rig.sample.memory.bytes[: len(memory.bytes)]
    return memory


def place_for(client: Client, kind: str, cell: Cell, memory: SharedMemory) -> Place:
    if kind == "malloc":
        return memory.bytes[: cell.size].copy()
    return client.buffer(memory) if kind == "shared" else name_of(cell)


@contextmanager
def repeating(load: Sum) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            load(4)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        running.result()


def latencies(request: Sum, seconds: float) -> list[float]:
    chance, deadline = np.random.default_rng(1), time.monotonic() + seconds
    samples: list[float] = []
    while len(samples) < LEAST_LATENCIES or time.monotonic() < deadline:
        time.sleep(chance.uniform(0, MOST_PAUSE_SECONDS))
        samples.append(request(1))
    return samples


def measure_latency(rig: Rig, cell: Cell, request: Sum, load: Sum) -> None:
    with rig.measuring(cell) as figures:
        figures.seconds["alone"] = rig.time(request)
        with repeating(load):
            samples = latencies(request, LATENCY_SECONDS * rig.effort)
        percentile = statistics.quantiles(samples, n=100, method="inclusive")[-1]
        figures.seconds |= {"median": statistics.median(samples), "p99": percentile, "worst": max(samples)}
        rig.check(figures, {"p99": request})


def latency(rig: Rig) -> None:
    service = rig.service()
    rig.sample.load("f32", rig.size)
    memory, large = small_shared_copy(rig), sized_cell("", "", rig.size, None, "column")
    with service.connect() as client, service.storing([large]):
        service.warm(rig.sample.memory, rig.size)
        service.warm(memory, len(memory.bytes), client)
        for kind, other in (("shared", "shared"), ("malloc", "shared"), ("shared", "stored")):
            load = service.sum(large, place_for(service.client, other, large, rig.sample.memory))
            group = f"{size_name(len(memory.bytes))} {kind}, beside {size_name(rig.size)} {other}"
            for cell in rig.chosen([sized_cell("latency", group, len(memory.bytes), None, "row")]):
                measure_latency(rig, cell, Sum(client, cell, place_for(client, kind, cell, memory)), load)


def measure_crowds(rig: Rig, cell: Cell, sums: list[Sum]) -> None:
    with rig.measuring(cell) as figures:
        crowds = {f"{count} clients": Crowd(sums[:count], CROWD_SECONDS * rig.effort) for count in CROWDS}
        figures.seconds |= Turns(crowds, 0).run(0)
        rig.check(figures, crowds)


def clients(rig: Rig) -> None:
    service = rig.service()
    rig.sample.load("f32", rig.size // 4)
    memory = small_shared_copy(rig)
    sizes = {"malloc": 4 * KIB, "shared": len(memory.bytes), "stored": rig.size // 4}
    cells = {
        kind: sized_cell("clients", f"{size_name(size)} {kind}", size, None, "row") for kind, size in sizes.items()
    }
    with service.storing([cells["stored"]]), ExitStack() as connections:
        members = [connections.enter_context(service.connect()) for _ in range(max(CROWDS))]
        service.warm(memory, len(memory.bytes), *members)
        for kind, cell in cells.items():
            if rig.chosen([cell]):
                measure_crowds(rig, cell, [Sum(one, cell, place_for(one, kind, cell, memory)) for one in members])


def processor_seconds(service: Service) -> float:
    """The scheduler counts nanoseconds for each thread. Without that, there are only the process's clock ticks."""
    process = Path(f"/proc/{service.daemon.process.pid}")
    if counters := list(process.glob("task/*/schedstat")):
        return sum(int(counter.read_text().split()[0]) for counter in counters) / 1e9
    user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def idle(rig: Rig) -> None:
    """The daemon has been at work, and still has a connection, a buffer and a stored matrix."""
    service = rig.service()
    cell = sized_cell("idle", "one client", min(SMALL_BYTES, rig.size), None, "row")
    rig.sample.load("f32", cell.size)
    with service.storing([cell]), rig.measuring(cell) as figures:
        service.warm(rig.sample.memory, cell.size)
        time.sleep(SETTLING_SECONDS)
        before, seconds = processor_seconds(service), IDLE_SECONDS * rig.effort
        time.sleep(seconds)
        figures.seconds |= {"processor": max(processor_seconds(service) - before, 0), "clock": seconds}
        afterwards = service.sum(cell, name_of(cell))
        afterwards(1)
        rig.check(figures, {"afterwards": afterwards})
