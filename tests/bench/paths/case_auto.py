"""Whether `device: auto` keeps up with the better device, at every size and wherever the matrix lies."""

from collections.abc import Callable
from functools import partial

from cells import Cell
from figures import KIB, size_name, sized_cell
from rig import Rig
from service import Service, name_of
from suites import MIB
from wire import InlineSum

from client import Timed

DEVICES = ("cpu", "gpu", "auto")
SIZES = [4 * KIB * 4**step for step in range(10)]
SECONDS = 0.02
# A cell under this share gets more turns, and all of its turns count.
DOUBTFUL_SHARE = 0.9
DOUBTFUL_SECONDS = 0.1
# From this size on an inline request is so slow that one shape must do.
SLOW_INLINE_BYTES = 256 * MIB


def cells_for(rig: Rig, place: str, threads: int) -> list[Cell]:
    return rig.chosen(
        [
            sized_cell("auto", f"{place}, {threads} threads, {size_name(size)}", size, columns, per)
            for size in SIZES
            for columns in ((None,) if place == "inline" and size >= SLOW_INLINE_BYTES else (None, 100))
            for per in ("row", "column")
            if size <= rig.size
        ]
    )


def measure(rig: Rig, cells: list[Cell], sum_on: Callable[[Cell, str], Timed]) -> None:
    for cell in cells:
        with rig.measuring(cell) as figures:
            sums = {device: sum_on(cell, device) for device in DEVICES}
            turns = rig.turns(sums)
            seconds = turns.run(SECONDS * rig.effort)
            if min(seconds["cpu"], seconds["gpu"]) < DOUBTFUL_SHARE * seconds["auto"]:
                seconds = turns.run(DOUBTFUL_SECONDS * rig.effort)
            figures.seconds |= seconds
            rig.check(figures, sums)


def measure_places(rig: Rig, service: Service) -> None:
    def by_reference(is_stored: bool, cell: Cell, device: str) -> Timed:
        return service.sum(cell, name_of(cell) if is_stored else service.shared, device, DEVICES.index(device))

    private = rig.sample.load("f32", rig.size).private
    with service.stream() as stream:
        cells = cells_for(rig, "inline", service.threads)
        measure(rig, cells, lambda cell, device: InlineSum(rig.library, stream, cell, private, device))
    if cells := cells_for(rig, "shared", service.threads):
        service.warm(rig.sample.memory, rig.size)
        measure(rig, cells, partial(by_reference, False))
    if cells := cells_for(rig, "stored", service.threads):
        with service.storing(cells):
            measure(rig, cells, partial(by_reference, True))


def auto(rig: Rig) -> None:
    measure_places(rig, rig.gpu_service())
    measure_places(rig, rig.service("--threads", 1))
