"""NumPy and PyTorch in this process. Each sums memory that it allocated itself, into the types that we return."""

from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from cells import DTYPES, Cell
from timing import Batch, by_the_clock

if TYPE_CHECKING:
    import torch

HAVE_TORCH = find_spec("torch") is not None


def numpy_sum(memory: np.ndarray, cell: Cell, results: np.ndarray) -> Batch:
    matrix = np.ndarray((cell.rows, cell.columns), DTYPES[cell.dtype].name, memory)
    out = results[: cell.result_bytes].view(DTYPES[cell.result].name)
    return by_the_clock(partial(np.sum, matrix, axis=cell.axis, dtype=out.dtype, out=out))


def numpy_file_sum(path: Path, cell: Cell) -> Batch:
    """Maps the file for each call, as a program that is given a file does."""
    mapped = partial(np.memmap, path, DTYPES[cell.dtype].name, "r", shape=(cell.rows, cell.columns))
    return by_the_clock(lambda: mapped().sum(cell.axis, DTYPES[cell.result].name))


class TorchPeer:
    """Its copies of `data`, an array of bytes, are made when they are first needed."""

    def __init__(self, data: np.ndarray) -> None:
        import torch

        self.torch = torch
        self.source = torch.from_numpy(data)

    @cached_property
    def on_host(self) -> "torch.Tensor":
        return self.source.clone()

    @cached_property
    def on_gpu(self) -> "torch.Tensor":
        return self.source.cuda()

    def result_type(self, cell: Cell) -> "torch.dtype":
        # PyTorch has no sum in uint64.
        return getattr(self.torch, DTYPES[cell.result].name) if cell.is_float else self.torch.int64

    def matrix(self, memory: "torch.Tensor", cell: Cell) -> "torch.Tensor":
        dtype = DTYPES[cell.dtype]
        elements = memory[: cell.rows * cell.columns * dtype.size].view(getattr(self.torch, dtype.name))
        return elements.view(cell.rows, cell.columns)

    def host_sum(self, cell: Cell, results: np.ndarray) -> Batch:
        out = self.torch.from_numpy(results[: cell.result_bytes]).view(self.result_type(cell))
        return by_the_clock(
            partial(self.torch.sum, self.matrix(self.on_host, cell), cell.axis, dtype=out.dtype, out=out)
        )

    def gpu_sum(self, cell: Cell) -> Batch:
        matrix, result = self.matrix(self.on_gpu, cell), self.result_type(cell)
        return by_the_clock(lambda: matrix.sum(cell.axis, dtype=result).cpu())

    def pinned_upload(self, size: int) -> Batch:
        source = self.torch.empty(size, dtype=self.torch.uint8, pin_memory=True).copy_(self.source[:size])
        target = self.torch.empty(size, dtype=self.torch.uint8, device="cuda")
        return by_the_clock(partial(target.copy_, source, non_blocking=True), lambda _: self.torch.cuda.synchronize())
