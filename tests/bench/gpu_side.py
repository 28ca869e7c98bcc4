"""Cells on the GPU. PyTorch owns the memory, and our kernels and the peers all read the same buffer."""

from functools import cached_property, partial
from pathlib import Path

import gpu_data
import torch
from cells import DTYPES, Cell
from exact import WrongResultError, check_sample
from gpu_peers import PEERS
from native import CpuEngine, GpuKernels
from timing import Batch, Pace, seconds_per_call

PACE = Pace(batch_seconds=0.008, slow_seconds=0.05, compiles=True)
SAMPLE_ELEMENTS = 1 << 17


class GpuSide:
    # Peers are timed by the host's clock. Longer batches keep the last wait under 1% of their time.
    peer_pace = Pace(batch_seconds=0.025, slow_seconds=0.05, compiles=True)

    def __init__(self, build: Path, cells: list[Cell]) -> None:
        self.kernels = GpuKernels(build)
        self.name = self.kernels.name
        self.cpu = CpuEngine(build, 0)
        torch.manual_seed(1)
        self.buffer = torch.empty(max(cell.buffer_bytes for cell in cells), dtype=torch.uint8, device="cuda")
        self.results = torch.empty(max(cell.result_bytes for cell in cells), dtype=torch.uint8, device="cuda")
        self.contents: object = None
        self.filled_bytes = 0
        self.copied_to_host = False

    @cached_property
    def host_buffer(self) -> torch.Tensor:
        return torch.empty(len(self.buffer), dtype=torch.uint8, pin_memory=True)

    @cached_property
    def host_results(self) -> torch.Tensor:
        return torch.empty(len(self.results), dtype=torch.uint8, pin_memory=True)

    def close(self) -> None:
        self.cpu.close()

    def load(self, cell: Cell) -> None:
        contents = gpu_data.contents_key(cell)
        if contents != self.contents or cell.buffer_bytes > self.filled_bytes:
            self.contents, self.copied_to_host = None, False
            gpu_data.fill(self.buffer, cell)
            self.contents, self.filled_bytes = contents, cell.buffer_bytes
        self.results[: cell.result_bytes].fill_(0xA5)
        torch.cuda.synchronize()

    def time_read(self, cell: Cell) -> float:
        return seconds_per_call(partial(self.kernels.read, self.buffer.data_ptr(), cell.size), self.peer_pace)

    def time_ours(self, cell: Cell) -> tuple[float, bytes | None]:
        batch = partial(self.kernels.reduce, cell, self.buffer.data_ptr(), self.results.data_ptr())
        return seconds_per_call(batch, PACE), self.kernels.kernel.value

    def check(self, cell: Cell) -> None:
        """All of the results against the CPU engine, and a sample of those against big integers."""
        if not self.copied_to_host:
            self.host_buffer[: self.filled_bytes].copy_(self.buffer[: self.filled_bytes])
            self.copied_to_host = True
        expected = self.host_results[: cell.result_bytes]
        self.cpu.reduce(cell, self.host_buffer.data_ptr(), expected.data_ptr(), 1)
        check_sample(cell, self.host_buffer.numpy(), expected.numpy(), SAMPLE_ELEMENTS // cell.length)
        self.compare(cell, expected)

    def compare(self, cell: Cell, expected: torch.Tensor) -> None:
        bits = getattr(torch, f"int{8 * DTYPES[cell.result].size}")
        ours, right = self.results[: cell.result_bytes].view(bits), expected.to(self.results.device).view(bits)
        if not torch.equal(ours, right):
            wrong = (ours != right).nonzero()
            first = int(wrong[0])
            example = f"result {first} is {int(ours[first]):#x}, not {int(right[first]):#x}"
            raise WrongResultError(f"{len(wrong)} results differ from the CPU's; {example}")

    def peer(self, name: str, cell: Cell) -> Batch | None:
        return PEERS[name](gpu_data.tensor_of(self.buffer, cell, cell.matrix), cell)
