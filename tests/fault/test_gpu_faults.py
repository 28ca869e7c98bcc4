"""What rcsd does when its GPU fails: with a mock for the card, and on a real one whose calls return injected errors."""

import contextlib
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import oracle
from support.daemon import environment, eventually, program
from support.files import memfd
from support.manager import Manager
from support.matrices import generate, in_buffer, inline, results
from support.rpc import PATIENCE, Client, RpcError, refused, request

OUT_OF_MEMORY, NO_DEVICE, UNCORRECTABLE_ECC, ILLEGAL_ADDRESS, LAUNCH_FAILURE, UNKNOWN = 2, 100, 214, 700, 719, 999
ALWAYS = 1 << 30
LAUNCH = "cudaLaunchKernelExC"
# Large enough that a stored copy is summed on the GPU unasked, and that an upload takes several pieces.
WHOLE = np.random.default_rng(1).integers(-1000, 1000, (1024, 2048)).astype(np.float32)
SUMS = {per: WHOLE.astype(np.int64).sum(axis).astype(np.float32) for per, axis in (("row", 1), ("column", 0))}


class Card:
    """A program whose GPU can be told to fail."""

    def __init__(self, executable, folder):
        self.executable, self.folder = executable, folder
        self._order = folder / "fault"

    def fail(self, call, code, skip=0, times=ALWAYS):
        self._order.write_text(f"{call} {code} {skip} {times}")

    def has_failed(self):
        return self._order.stat().st_mode & stat.S_IXUSR

    def mend(self):
        self._order.unlink()

    def start_under(self, manager, device="auto"):
        manager.start("--device", device, executable=self.executable, RCS_GPU_FAULT=self._order)

    @contextlib.contextmanager
    def unmanaged(self, device="auto"):
        """Yields a connection and the process, which nobody would start again."""
        path = self.folder / "own.sock"
        command = [program(self.executable), "--socket", path, "--device", device, "--threads", "2"]
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=environment(RCS_GPU_FAULT=self._order)
        ) as process:
            try:
                assert any("listening" in line for line in process.stderr)
                with Client(path) as client:
                    yield client, process
                if process.returncode is None:
                    process.terminate()
                    assert process.wait(PATIENCE) == 0, process.stderr.read()
            finally:
                process.kill()


@pytest.fixture
def real_card(gpu_daemon, socket_folder):
    return Card("rcsd-faulty-cuda", socket_folder)


@pytest.fixture(params=["mock", "cuda"])
def card(request, socket_folder):
    return Card("rcsd-mock-gpu", socket_folder) if request.param == "mock" else request.getfixturevalue("real_card")


def device_that_sums(client, matrix, per="row", **params):
    response = client.reduce(matrix, per, **params)
    oracle.assert_same_bits(results(response), SUMS[per])
    return response["device"]


def is_healthy(client):
    return client.call("info")["gpu"]["healthy"]


def test_the_released_daemon_cannot_be_told_to_fail():
    has_switch = {name: b"RCS_GPU_FAULT" in Path(program(name)).read_bytes() for name in ("rcsd", "rcsd-mock-gpu")}
    assert has_switch == {"rcsd": False, "rcsd-mock-gpu": True}


def test_a_request_in_flight_is_answered_from_the_cpu_and_an_unmanaged_daemon_stays(card):
    with card.unmanaged() as (client, _):
        client.put("a", inline(WHOLE))
        assert device_that_sums(client, {"name": "a"}) == "gpu"
        card.fail(LAUNCH, ILLEGAL_ADDRESS)
        assert device_that_sums(client, {"name": "a"}) == "cpu"
        assert not is_healthy(client) and client.call("stats")["gpu"]["healthy"] == 0
        assert not client.call("describe", {"name": "a"})["on_gpu"]
        with refused("no_device", "no working GPU"):
            client.reduce({"name": "a"}, "row", device="gpu")
        client.put("a", inline(WHOLE))
        assert device_that_sums(client, {"name": "a"}, "column") == "cpu"


def test_a_request_in_flight_that_asked_for_the_gpu_is_refused(card):
    with card.unmanaged() as (client, _):
        card.fail(LAUNCH, LAUNCH_FAILURE, skip=2)
        with refused("no_device"):
            client.reduce(inline(WHOLE), "column", device="gpu")
        assert not is_healthy(client)


def assert_drains_and_fails(card, call, code, skip):
    with card.unmanaged("gpu") as (client, process), memfd(WHOLE.tobytes()) as file:
        matrix = in_buffer(WHOLE, client.attach(file))
        pers = ["row", "column"] * 3
        card.fail(call, code, skip)
        client.send(b"".join(request(i, "reduce", {"per": per, "matrix": matrix}) for i, per in enumerate(pers)))
        answers = {i: result for i, _, result in iter(client.receive, None)}
        for i, per in enumerate(pers):
            oracle.assert_same_bits(results(answers[i]), SUMS[per])
        assert process.wait(PATIENCE) == 1
        assert "the GPU has failed" in process.stderr.read()


@pytest.mark.parametrize("skip", [0, 5])
def test_with_device_gpu_the_daemon_drains_and_fails(card, skip):
    assert_drains_and_fails(card, LAUNCH, ILLEGAL_ADDRESS, skip)


@pytest.mark.parametrize(
    ("call", "code"),
    [("cudaMemcpyAsync", UNKNOWN), ("cudaStreamSynchronize", UNCORRECTABLE_ECC), ("cudaSetDevice", NO_DEVICE)],
)
def test_any_call_of_a_piece_may_report_the_fault(real_card, call, code):
    assert_drains_and_fails(real_card, call, code, 0)


def test_under_a_manager_it_exits_and_comes_back_with_its_matrices_even_on_a_dead_card(card):
    with Manager(card.folder) as manager:
        card.start_under(manager)
        with manager.connect() as client:
            client.put("a", inline(WHOLE))
            card.fail(LAUNCH, UNCORRECTABLE_ECC)
            assert device_that_sums(client, {"name": "a"}) == "cpu"
        assert manager.wait() == 1
        eventually(lambda: "STATUS=Stopping because the GPU has failed" in manager.notices)

        card.fail("cudaSetDevice", NO_DEVICE)
        card.start_under(manager)
        with manager.connect() as client:
            assert client.call("info")["gpu"] is None
            assert device_that_sums(client, {"name": "a"}) == "cpu"
        manager.stop()

        card.mend()
        card.start_under(manager)
        with manager.connect() as client:
            assert device_that_sums(client, {"name": "a"}, device="gpu") == "gpu"


def test_a_put_that_meets_the_fault_is_kept(card):
    with card.unmanaged() as (client, _):
        card.fail("cudaMalloc", ILLEGAL_ADDRESS)
        assert not client.put("a", inline(WHOLE))["on_gpu"]
        assert not is_healthy(client)
        assert device_that_sums(client, {"name": "a"}) == "cpu"


def test_a_fault_between_requests_is_noticed(card):
    with Manager(card.folder) as manager:
        card.start_under(manager)
        manager.call("put", {"name": "a", "matrix": inline(WHOLE)})
        card.fail("cudaFree", LAUNCH_FAILURE)
        manager.call("drop", {"name": "a"})
        assert manager.wait() == 1


@pytest.mark.parametrize(("code", "survives"), [(OUT_OF_MEMORY, True), (UNKNOWN, False)])
def test_a_pin_that_fails_costs_the_gpu_only_if_the_context_is_broken(card, code, survives):
    with card.unmanaged() as (client, _), memfd(WHOLE.tobytes()) as file:
        matrix = in_buffer(WHOLE, client.attach(file))
        card.fail("cudaHostRegister", code)

        def has_tried():
            with contextlib.suppress(RpcError):
                device_that_sums(client, matrix, device="gpu")
            return card.has_failed()

        eventually(has_tried)
        if survives:
            assert device_that_sums(client, matrix, device="gpu") == "gpu"
        eventually(lambda: is_healthy(client) == survives)


def on_gpu(client):
    return [entry["name"] for entry in client.call("list") if entry["on_gpu"]]


@pytest.mark.parametrize(("times", "left"), [(1, ["b", "c"]), (ALWAYS, [])])
def test_a_put_on_a_full_card_drops_the_oldest_copies(card, times, left):
    with card.unmanaged() as (client, _):
        for name in "ab":
            client.put(name, inline(WHOLE))
        card.fail("cudaMalloc", OUT_OF_MEMORY, times=times)
        client.put("c", inline(WHOLE))
        assert on_gpu(client) == left and is_healthy(client)
        for name in "abc":
            device_that_sums(client, {"name": name})


def test_a_launch_on_a_full_card_drops_a_copy_and_runs(card):
    with card.unmanaged() as (client, _):
        for name in "ab":
            client.put(name, inline(WHOLE))
        card.fail(LAUNCH, OUT_OF_MEMORY, times=1)
        assert device_that_sums(client, {"name": "a"}) == "gpu"
        assert on_gpu(client) == ["a"] and is_healthy(client)


@pytest.mark.parametrize("skip", [0, 1])
def test_with_nothing_left_to_drop_the_cpu_answers_until_there_is_room(card, rng, skip):
    """After one launch, the results that it left open are still listed on the card."""
    hard = generate("cancelling", rng, (300, 9), "f64", "row")
    with card.unmanaged("gpu") as (client, _):
        card.fail(LAUNCH, OUT_OF_MEMORY, skip)
        oracle.check(client, hard, "row")
        assert device_that_sums(client, inline(WHOLE)) == "cpu"
        with refused("no_device", "out of memory"):
            client.reduce(inline(WHOLE), "row", device="gpu")
        card.mend()
        oracle.check(client, hard[:3], "row", device="gpu")
        assert device_that_sums(client, inline(WHOLE)) == "gpu"
