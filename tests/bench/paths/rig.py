"""What the cases of a run share: the daemons, the data, and the figures so far."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial

from cells import Cell
from cpu_side import READ_STREAMS
from exact import WrongResultError
from figures import Figures, FiguresWriter, cell_name
from library import load_library
from native import CpuEngine
from sample import Sample
from service import Service
from suites import MIB
from timing import Batch, Pace, Turns, seconds_per_call, wait_until_quiet

from client import Timed

PACE = Pace(batch_seconds=0.012, slow_seconds=0.1, compiles=True)
PEER_PACE = replace(PACE, slow_seconds=0.04, compiles=False)
READ_PACE = replace(PACE, batch_seconds=0.04)
TURN_SECONDS = 0.001


class LeftOutError(Exception):
    """The machine lacks what a case needs."""


class Rig:
    def __init__(self, options: argparse.Namespace, writer: FiguresWriter) -> None:
        self.options, self.writer = options, writer
        self.build, self.effort = options.build, options.effort
        self.size: int = options.mib * MIB
        self.library = load_library(self.build)
        self.engine = CpuEngine(self.build, 0)
        self.sample = Sample(self.size, self.engine)
        self.services: dict[tuple[object, ...], Service] = {}
        self.figures: list[Figures] = []
        self.start = time.monotonic()

    def close(self) -> None:
        for arguments in list(self.services):
            with self.noting_failure("exit"):
                self.services.pop(arguments).close()
        self.engine.close()

    def service(self, *arguments: object) -> Service:
        """The daemon with these arguments. It is started once, and again if it has died."""
        if (service := self.services.get(arguments)) and service.is_running:
            return service
        if service:
            self.say(f"rcsd has ended with status {service.daemon.process.returncode}:\n{service.daemon.log()[-1000:]}")
            service.daemon.kill()
            self.services.pop(arguments).close()
        device = ("--device", "cpu") if self.options.no_gpu else ()
        self.services[arguments] = Service(self.library, self.sample, *device, *arguments)
        return self.services[arguments]

    def gpu_service(self) -> Service:
        if not self.service().gpu:
            raise LeftOutError("rcsd has no GPU")
        return self.service()

    def interrupt(self) -> None:
        """Makes a call that hangs fail. Any thread may do this."""
        self.say("The case takes too long, so its daemons are killed.")
        for service in list(self.services.values()):
            service.daemon.process.kill()

    def chosen(self, cells: list[Cell]) -> list[Cell]:
        return [cell for cell in cells if self.options.filter.search(f"{cell.suite} {cell.group} {cell_name(cell)}")]

    def say(self, text: str) -> None:
        print(f"{time.monotonic() - self.start:5.1f}s {text}", file=sys.stderr, flush=True)

    @contextmanager
    def measuring(self, cell: Cell, only_failure: bool = False) -> Iterator[Figures]:
        """A failure is noted in the figures, and the run goes on."""
        figures = Figures(cell)
        try:
            yield figures
        except Exception as error:
            figures.check = "wrong" if isinstance(error, WrongResultError) else "failed"
            figures.problems += describe(error)
        if figures.problems or not only_failure:
            self.figures.append(figures)
            self.writer.write(figures)
            if figures.problems or not self.options.quiet:
                self.say(progress_line(figures))

    def noting_failure(self, case: str) -> AbstractContextManager[Figures]:
        """For what belongs to no cell."""
        return self.measuring(Cell(case, "as a whole", 0, "f32", 0, 0, "row"), only_failure=True)

    def time(self, batch: Batch, pace: Pace = PACE) -> float:
        return seconds_per_call(batch, replace(pace, batch_seconds=pace.batch_seconds * self.effort))

    def turns(self, batches: Mapping[str, Batch]) -> Turns:
        return Turns(batches, TURN_SECONDS * min(self.effort, 1))

    def time_peer(self, figures: Figures, name: str, make: Callable[[], Batch], pace: Pace = PEER_PACE) -> None:
        """A peer that fails costs only its own figure."""
        try:
            batch = make()
            wait_until_quiet()
            figures.seconds[name] = self.time(batch, pace)
        except Exception as error:
            figures.problems += f"{name}: {describe(error)}"
        wait_until_quiet()

    def threaded_read(self, size: int, threads: int) -> float:
        """Seconds for each byte of the shared buffer."""
        read = partial(self.engine.library.rcs_bench_cpu_read, self.sample.memory.bytes.ctypes.data, size, threads)
        return min(self.time(partial(read, streams), READ_PACE) for streams in READ_STREAMS) / size

    def check(self, figures: Figures, sums: Mapping[str, Timed]) -> None:
        """Notes which devices answered, and checks the last results of each sum."""
        for method, timed in sums.items():
            figures.devices[method] = "/".join(device for device, _ in timed.answers.most_common())
        self.sample.check(figures.cell, {method: timed.results for method, timed in sums.items()})
        figures.check = "right"


def describe(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0][:200]
    return f"[{type(error).__name__}: {first_line}]"


def progress_line(figures: Figures) -> str:
    cell = figures.cell
    times = "".join(f" {method} {seconds * 1e6:.1f}" for method, seconds in figures.seconds.items())
    return f"{cell.suite} {cell.group} {cell_name(cell)}:{times} us, {figures.check} {figures.problems}".rstrip()
