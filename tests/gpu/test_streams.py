"""Each strategy through the real daemon, and what the daemon asks of CUDA on the way."""

import time

import numpy as np
import pytest
from support import oracle
from support.daemon import Daemon
from support.matrices import RECIPES, generate, inline, results
from support.rpc import PATIENCE, request

SHAPES = {
    "warp-per-row": ((301, 37), "row"),
    "block-per-row": ((5, 3001), "row"),
    "blocks-per-row": ((2, 40001), "row"),
    "thread-per-column": ((7, 1501), "column"),
    "block-per-column": ((9001, 5), "column"),
}


@pytest.mark.parametrize("dtype", ["f32", "f64"])
@pytest.mark.parametrize("strategy", SHAPES)
def test_strategy_is_named_and_exact(gpu_daemon, strategy, dtype):
    shape, per = SHAPES[strategy]
    rng = np.random.default_rng(1)
    with gpu_daemon.connect() as client:
        for recipe in RECIPES:
            array = generate(recipe, rng, shape, dtype, per)
            assert oracle.check(client, array, per, device="gpu")["kernel"] == strategy


class Traced:
    """rcsd-traced, with the files that it writes and watches."""

    def __init__(self, folder):
        self.log = folder / "trace"
        self.hold = folder / "hold"
        self.daemon = Daemon(
            "--device", "gpu", executable="rcsd-traced", env={"RCS_TRACE": self.log, "RCS_TRACE_HOLD": self.hold}
        )
        self.at_start = self.calls()
        self.log.write_text("")

    def calls(self):
        return [line.split() for line in self.log.read_text().splitlines(keepends=True) if line.endswith("\n")]


@pytest.fixture
def traced(gpu_daemon, tmp_path):
    traced = Traced(tmp_path)
    with traced.daemon:
        yield traced


def test_a_thousand_warm_requests_allocate_nothing(traced):
    assert {"cudaMalloc", "cudaHostAlloc"} <= {call for call, _ in traced.at_start}
    shapes = [*SHAPES.values()] * 199 + [((3000, 3000), "column")] * 5
    with traced.daemon.connect() as client:
        for index, (shape, per) in enumerate(shapes):
            array = np.full(shape, index, np.float32)
            sums = results(client.reduce(inline(array), per))
            assert (sums == index * shape[per == "row"]).all()
    calls = [call for call, _ in traced.calls()]
    assert len(calls) >= len(shapes) == 1000
    assert set(calls) == {"cudaLaunchKernelExC"}


def test_concurrent_requests_are_on_different_streams_while_the_loop_goes_on(traced):
    count = 4
    traced.hold.touch()
    with traced.daemon.connect() as client:
        for index in range(count):
            client.send(request(index, "reduce", {"per": "row", "matrix": {"values": [[index, 0.5]]}}))
        deadline = time.monotonic() + PATIENCE
        while len(traced.calls()) < count and time.monotonic() < deadline:
            time.sleep(0.01)
        held = traced.calls()
        with traced.daemon.connect() as other:
            assert other.call("info")["gpu"]["healthy"]
        traced.hold.unlink()
        answers = sorted(client.receive() for _ in range(count))
    assert len({stream for _, stream in held}) == len(held) == count
    assert [result["values"] for _, _, result in answers] == [[index + 0.5] for index in range(count)]
