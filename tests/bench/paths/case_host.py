"""Matrices in host memory and in files, beside the libraries that a caller could use instead."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from cells import Cell
from figures import KIB, Figures, size_name, sized_cell
from peers import HAVE_TORCH, numpy_file_sum, numpy_sum
from rig import LeftOutError, Rig
from service import Service
from suites import FLOATS, MIB, cells_of
from timing import wait_until_quiet

PLAIN_SIZES = (4 * KIB, 64 * KIB, MIB, 16 * MIB, 256 * MIB)
# These give few results when they are summed by column.
UPLOAD_COLUMNS = (None, 100, 3)


def grid(rig: Rig, case: str, dtype: str, size: int) -> list[Cell]:
    cells = [cell for cell in cells_of("grid", size, None) if cell.dtype == dtype]
    return rig.chosen([replace(cell, suite=case, group=size_name(size)) for cell in cells])


def measure_shared(rig: Rig, service: Service, figures: Figures, device: str = "auto") -> None:
    ours = service.sum(figures.cell, service.shared, device)
    figures.seconds["rcs"] = rig.time(ours)
    rig.check(figures, {"rcs": ours})


def shared(rig: Rig) -> None:
    service, sample = rig.service(), rig.sample
    contents = sample.load("f32", rig.size)
    service.warm(sample.memory, rig.size)
    read = rig.threaded_read(rig.size, service.threads)
    if not HAVE_TORCH:
        rig.say("PyTorch is left out, since it is not installed.")
    for cell in grid(rig, "shared", "f32", rig.size):
        with rig.measuring(cell) as figures:
            measure_shared(rig, service, figures)
            figures.seconds["read"] = read * cell.bytes_moved
            if HAVE_TORCH:
                rig.time_peer(figures, "torch", partial(contents.torch.host_sum, cell, sample.spare_results))


def upload(rig: Rig) -> None:
    service = rig.gpu_service()
    if not HAVE_TORCH:
        raise LeftOutError("PyTorch is not installed")
    bare = rig.time(rig.sample.load("f32", rig.size).torch.pinned_upload(rig.size))
    wait_until_quiet()
    service.warm(rig.sample.memory, rig.size)
    shapes = [(None, "row"), *((columns, "column") for columns in UPLOAD_COLUMNS)]
    for cell in rig.chosen([sized_cell("upload", size_name(rig.size), rig.size, *shape) for shape in shapes]):
        with rig.measuring(cell) as figures:
            measure_shared(rig, service, figures, "gpu")
            figures.seconds["upload"] = bare


@contextmanager
def on_two_cores() -> Iterator[None]:
    """Holds this thread, and what it starts, to two processors that are not the same core's."""
    allowed = os.sched_getaffinity(0)
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    paths = {processor: Path(siblings.format(processor)) for processor in sorted(allowed)}
    cores = {path.read_text() if path.exists() else processor: processor for processor, path in paths.items()}
    os.sched_setaffinity(0, list(cores.values() if len(cores) > 1 else allowed)[-2:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def cores(rig: Rig) -> None:
    size, sample = rig.size // 4, rig.sample
    for dtype in FLOATS:
        private = sample.load(dtype, size).private
        with on_two_cores(), closing(Service(rig.library, sample, "--device", "cpu")) as service:
            service.warm(sample.memory, size)
            read = rig.threaded_read(size, service.threads)
            for cell in grid(rig, "cores", dtype, size):
                with rig.measuring(cell) as figures:
                    measure_shared(rig, service, figures)
                    figures.seconds["read"] = read * cell.bytes_moved
                    rig.time_peer(figures, "numpy", partial(numpy_sum, private, cell, sample.spare_results))


def plain(rig: Rig) -> None:
    service, sample = rig.service(), rig.sample
    sizes = [size for size in PLAIN_SIZES if size <= rig.size]
    contents = sample.load("f32", sizes[-1])
    service.warm(sample.memory, sizes[-1])
    shapes = [(columns, per) for columns in (None, 100) for per in ("row", "column")]
    cells = [sized_cell("plain", size_name(size), size, *shape) for size in sizes for shape in shapes]
    with tempfile.NamedTemporaryFile(prefix="rcs-") as file:
        file.write(contents.shared[: sizes[-1]].data)
        file.flush()
        places = {"malloc": contents.private, "shared": service.shared, "file": service.client.attach(file.fileno())}
        for cell in rig.chosen(cells):
            with rig.measuring(cell) as figures:
                sums = {name: service.sum(cell, place, slot=slot) for slot, (name, place) in enumerate(places.items())}
                figures.seconds |= rig.turns(sums).run(0.02 * rig.effort)
                rig.check(figures, sums)
                rig.time_peer(figures, "numpy", partial(numpy_sum, contents.private, cell, sample.spare_results))
                rig.time_peer(figures, "numpy file", partial(numpy_file_sum, Path(file.name), cell))
                if HAVE_TORCH:
                    rig.time_peer(figures, "torch", partial(contents.torch.host_sum, cell, sample.spare_results))
