"""Stored matrices: the grid's cells that have few results, and a whole run of rcs-cli."""

import os
import shutil
import subprocess
from ctypes import c_char_p
from dataclasses import replace
from functools import partial

import numpy as np
from cells import Cell
from figures import Figures, size_name, sized_cell
from native import GpuKernels, checked
from peers import HAVE_TORCH, TorchPeer
from rig import PACE, READ_PACE, LeftOutError, Rig
from service import Service, name_of
from suites import GRID_TYPES, cells_of
from timing import Batch

from client import Pipeline, Sum

MOST_RESULTS = 20_000
PIPELINE_DEPTH = 8
# Filling and draining the pipeline is then under 1% of a batch.
PIPELINE_PACE = replace(PACE, batch_seconds=0.02)
STORED_AT_ONCE = 6


class Kernel:
    """Our kernels in this process, on PyTorch's copy of the data."""

    def __init__(self, rig: Rig, kernels: GpuKernels, peer: TorchPeer) -> None:
        self.rig, self.kernels = rig, kernels
        self.matrix = peer.on_gpu
        self.results = self.matrix.new_empty(MOST_RESULTS * 8)
        read = partial(kernels.read, self.matrix.data_ptr(), rig.size)
        self.ceiling = rig.time(read, READ_PACE) / rig.size

    def time(self, cell: Cell) -> dict[str, float]:
        reduce = partial(self.kernels.reduce, cell, self.matrix.data_ptr(), self.results.data_ptr())
        return {"kernel": self.rig.time(reduce), "ceiling": self.ceiling * cell.bytes_moved}


def measure_stored(rig: Rig, service: Service, figures: Figures) -> None:
    cell = figures.cell
    single = Sum(service.client, cell, name_of(cell))
    pipeline = Pipeline([Sum(service.client, cell, name_of(cell)) for _ in range(PIPELINE_DEPTH)])
    figures.seconds["rcs"] = rig.time(single)
    figures.seconds["pipelined"] = rig.time(pipeline, PIPELINE_PACE)
    rig.check(figures, {"rcs": single, "pipelined": pipeline})


def in_lots(cells: list[Cell]) -> list[list[Cell]]:
    names = list(dict.fromkeys(map(name_of, cells)))
    lots = [names[start : start + STORED_AT_ONCE] for start in range(0, len(names), STORED_AT_ONCE)]
    return [[cell for cell in cells if name_of(cell) in lot] for lot in lots]


def stored(rig: Rig) -> None:
    service = rig.gpu_service()
    if not HAVE_TORCH:
        raise LeftOutError("PyTorch is not installed")
    kernels = GpuKernels(rig.build)
    grid = [replace(cell, suite="stored", group="grid") for cell in cells_of("grid", rig.size, None)]
    cells = rig.chosen([cell for cell in grid if cell.by_result.shape[0] <= MOST_RESULTS])
    for dtype in GRID_TYPES:
        if not (lots := in_lots([cell for cell in cells if cell.dtype == dtype])):
            continue
        peer = rig.sample.load(dtype, rig.size).torch
        kernel = Kernel(rig, kernels, peer)
        for lot in lots:
            with service.storing(lot):
                for cell in lot:
                    with rig.measuring(cell) as figures:
                        measure_stored(rig, service, figures)
                        figures.seconds |= kernel.time(cell)
                        rig.time_peer(figures, "torch", partial(peer.gpu_sum, cell), PACE)


def program_runs(rig: Rig, command: list[str]) -> Batch:
    arguments = (c_char_p * (len(command) + 1))(*map(os.fsencode, command))
    return lambda calls: checked(rig.library.rcs_bench_program(arguments, calls))


def cli(rig: Rig) -> None:
    service = rig.service()
    cell = sized_cell("cli", size_name(rig.size), rig.size, 100, "column")
    command = [str(rig.build / "bin/rcs-cli"), "col", "--socket", str(service.daemon.path), f"@{name_of(cell)}"]
    rig.sample.load("f32", rig.size)
    with service.storing([cell]), rig.measuring(cell) as figures:
        programs = {"rcs": command, "true": [shutil.which("true") or "/bin/true"]}
        turns = rig.turns({name: program_runs(rig, words) for name, words in programs.items()})
        figures.seconds |= turns.run(0.3 * rig.effort)
        lines = subprocess.run(command, capture_output=True, check=True).stdout.split()
        rig.sample.check(cell, {"rcs": np.array([float(line) for line in lines], np.float32)})
        figures.check = "right"
