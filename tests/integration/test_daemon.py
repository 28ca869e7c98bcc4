"""rcsd as a process: starting, stopping, limits, and clients that misbehave."""

import contextlib
import resource
import select
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.daemon import Daemon, environment, eventually, program
from support.files import memfd
from support.matrices import results
from support.rpc import PATIENCE, Client, RpcError, request

MIB = 1 << 20
# A short request with 8 MiB of results, far more than a socket holds.
EMPTY_ROWS = {"per": "row", "matrix": {"dtype": "u8", "shape": [MIB, 0], "data": b""}}


def ones(rows, columns):
    return {"dtype": "u8", "shape": [rows, columns], "data": b"\1" * (rows * columns)}


def row_sums(request_id, rows, columns):
    return request(request_id, "reduce", {"per": "row", "matrix": ones(rows, columns)})


def assert_serves(daemon, columns=3):
    with daemon.connect() as client:
        assert results(client.reduce(ones(2, columns), "row")).tolist() == [columns, columns]


def run_rcsd(*arguments, **variables):
    command = [program("rcsd"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, env=environment(**variables))


def fits(client, size):
    try:
        return results(client.reduce(ones(1, size), "row")).tolist() == [size]
    except RpcError as error:
        assert error.code == "busy"
        return False


@pytest.mark.parametrize(
    "arguments", [["--threads", "0"], ["--max-memory", "1T"], ["--device", "both"], ["--colour"], ["extra"]]
)
def test_wrong_usage_exits_2(socket_folder, arguments):
    run = run_rcsd("--socket", socket_folder / "s", *arguments)
    assert run.returncode == 2
    assert arguments[0] in run.stderr


def test_help_and_version(client):
    assert "--max-user-memory" in run_rcsd("--help").stdout
    assert run_rcsd("--version").stdout == f"rcsd {client.call('info')['version']}\n"


def test_options_show_in_info(start_daemon):
    daemon = start_daemon("--threads", "3", "--max-request", "64K", "--max-memory", "1G", "--max-user-memory", "5M")
    with daemon.connect() as client:
        info = client.call("info")
    assert info["cpu"]["threads"] == 3
    assert [info["limits"][f"max_{name}"] for name in ("request", "memory", "user_memory")] == [65536, 1 << 30, 5 * MIB]


def test_the_socket_is_the_option_else_the_variable_else_in_the_runtime_folder(start_daemon, socket_folder):
    runtime = {"XDG_RUNTIME_DIR": socket_folder}
    both = {**runtime, "RCS_SOCKET": socket_folder / "variable"}
    assert_serves(start_daemon(path=socket_folder / "option", env=both))
    assert_serves(start_daemon(path=socket_folder / "variable", name_socket=False, env=both))
    assert_serves(start_daemon(path=socket_folder / "rcsd.sock", name_socket=False, env=runtime))


def test_a_second_daemon_leaves_the_first_alone(daemon):
    run = run_rcsd("--socket", daemon.path, "--device", "cpu")
    assert run.returncode == 1
    assert "already listening" in run.stderr
    assert_serves(daemon)


def test_a_dead_daemons_socket_is_replaced(start_daemon):
    first = start_daemon()
    first.kill()
    assert first.path.is_socket()
    assert_serves(start_daemon(path=first.path))


def test_a_stopping_daemon_removes_only_its_own_socket(start_daemon):
    first = start_daemon()
    first.path.unlink()
    second = start_daemon(path=first.path)
    assert first.stop() == 0
    assert_serves(second)
    assert second.stop() == 0
    assert not second.path.exists()


def test_another_file_is_not_replaced(socket_folder):
    path = socket_folder / "notes"
    path.write_text("precious")
    assert run_rcsd("--socket", path, "--device", "cpu").returncode == 1
    assert path.read_text() == "precious"


def test_a_path_too_long_for_a_socket_is_refused(socket_folder):
    run = run_rcsd("--socket", socket_folder / ("s" * 108), "--device", "cpu")
    assert run.returncode == 1
    assert "too long" in run.stderr
    assert list(socket_folder.iterdir()) == []


def test_device_gpu_refuses_to_start_without_one(socket_folder):
    run = run_rcsd("--socket", socket_folder / "s", "--device", "gpu", CUDA_VISIBLE_DEVICES="")
    assert run.returncode == 1
    assert "no working GPU" in run.stderr
    assert list(socket_folder.iterdir()) == []


@pytest.mark.usefixtures("gpu_daemon")
def test_device_gpu_runs_auto_requests_there():
    with Daemon("--device", "gpu") as daemon, daemon.connect() as client:
        assert client.reduce(ones(2, 3), "row")["device"] == "gpu"
        assert client.reduce(ones(2, 3), "row", device="cpu")["device"] == "cpu"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_finishes_what_was_read(start_daemon, number):
    daemon = start_daemon()
    with daemon.connect() as client, daemon.connect() as idle, daemon.connect() as midway:
        midway.send(row_sums(1, 10, 10)[:-1])
        idle.call("info")
        client.send(request(1, "info") + request(2, "reduce", EMPTY_ROWS))
        assert client.receive()[0] == 1
        daemon.process.send_signal(number)
        assert idle.receive() is None
        assert midway.receive() is None
        assert client.receive()[2]["data"] == bytes(8 * MIB)
        assert daemon.process.wait(PATIENCE) == 0


def test_it_stops_when_its_lifeline_ends(socket_folder):
    command = [program("rcsd"), "--socket", socket_folder / "s", "--device", "cpu", "--lifeline", "0"]
    refusal = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=environment())
    assert refusal.returncode == 2 and "read end of a pipe" in refusal.stderr
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, env=environment()) as process:
        process.stdin.write(b"bytes are not the end")
        process.stdin.flush()
        assert any(b"listening" in line for line in process.stderr)
        with Client(socket_folder / "s") as client:
            assert client.call("list") == client.call("list") == []
        process.stdin.close()
        assert process.wait(PATIENCE) == 0
    assert list(socket_folder.iterdir()) == []


def test_stopping_does_not_wait_for_ever_on_a_client_that_never_reads(start_daemon):
    daemon = start_daemon("--stall-timeout", 10 * PATIENCE)
    with daemon.connect() as client:
        client.send(request(1, "reduce", EMPTY_ROWS))
        assert select.select([client.socket], [], [], PATIENCE)[0]
        assert daemon.stop() == 0


def test_a_request_past_max_request_can_read_its_error_after_its_write_fails(start_daemon):
    with start_daemon("--max-request", "1M").connect() as client:
        with pytest.raises(ConnectionError):
            client.send(row_sums(7, 1, 32 * MIB))
        request_id, error, _ = client.receive()
    assert request_id == 7
    assert error.startswith("too_large: ") and "--max-request" in error


def test_max_request_is_exact_for_requests_and_results(start_daemon):
    data = row_sums(1, 1, 4000)
    with start_daemon("--max-request", len(data)).connect() as client:
        assert client.reduce(ones(len(data) // 8, 0), "row")["length"] == len(data) // 8
        with pytest.raises(RpcError, match=r"^too_large: "):
            client.reduce(ones(len(data) // 8 + 1, 0), "row")
        assert fits(client, 4000)
        with pytest.raises(RpcError, match=r"^too_large: "):
            client.reduce(ones(1, 4001), "row")


@pytest.mark.parametrize("option", ["--max-memory", "--max-user-memory"])
@pytest.mark.parametrize(
    "matrix",
    [ones(1, 9 * MIB), ones(2 * MIB, 0), ones(MIB - 50_000, 2), {"values": [[0] * 300_000]}],
    ids=["request", "results", "both together", "unpacked values"],
)
def test_what_memory_could_never_hold_is_too_large(start_daemon, option, matrix):
    with start_daemon(option, "8M").connect() as client:
        with pytest.raises(RpcError, match=rf"^too_large: .*{option}"):
            client.reduce(matrix, "row")
        assert fits(client, 7 * MIB)


def test_memory_that_others_hold_makes_a_request_busy_until_they_leave(start_daemon):
    daemon = start_daemon("--max-memory", "8M")
    with daemon.connect() as client:
        with daemon.connect() as holder:
            holder.send(row_sums(1, 1, 6 * MIB)[:-1])
            assert not fits(client, 6 * MIB)
            assert_serves(daemon)
        eventually(lambda: fits(client, 6 * MIB))


def test_promised_bytes_hold_no_memory(start_daemon):
    daemon = start_daemon("--max-memory", "8M")
    with contextlib.ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(daemon.connect()).send(row_sums(1, 1, 6 * MIB)[:1000])
        assert_serves(daemon, 3 * MIB)


def test_clients_that_vanish_leave_nothing_behind(start_daemon):
    daemon = start_daemon("--max-memory", "64M")
    many_values = request(1, "reduce", {"per": "row", "matrix": {"values": [[1]] * 20_000}})
    last_words = [row_sums(1, 1, 4 * MIB), row_sums(1, 1, MIB)[:-1], request(1, "reduce", EMPTY_ROWS), many_values]
    with daemon.connect() as client:
        client.call("info")
        before = daemon.descriptor_count()
        for data in last_words * 5:
            with daemon.connect() as vanishing:
                vanishing.send(data)
        eventually(lambda: fits(client, 61 * MIB))
        eventually(lambda: daemon.descriptor_count() == before)


def test_a_client_that_does_not_read_is_not_read_from(daemon, client):
    one = request(1, "info")
    batch = one * 1000
    sent = 0
    while select.select([], [client.socket], [], 0.2)[1]:
        sent += client.socket.send(batch[sent % len(one) :])
        assert sent < 4 * MIB
    assert_serves(daemon)
    for _ in range(sent // len(one)):
        assert client.receive()[1] is None


def test_a_long_pipeline_is_answered_in_full(client):
    shapes = [(2, 3), (1, 40_000), (20_000, 1)] * 200
    writer = threading.Thread(
        target=client.send, args=[b"".join(row_sums(i, *shape) for i, shape in enumerate(shapes))]
    )
    writer.start()
    answers = {index: results(result) for index, _, result in (client.receive() for _ in shapes)}
    writer.join()
    for index, (rows, columns) in enumerate(shapes):
        assert len(answers[index]) == rows and (answers[index] == columns).all()


def test_many_clients_at_once(daemon):
    with ThreadPoolExecutor(32) as threads:
        assert len(list(threads.map(lambda index: assert_serves(daemon, 997 * index), range(256)))) == 256


def test_stalled_transfers_time_out_and_idle_connections_do_not(start_daemon):
    daemon = start_daemon("--stall-timeout", "0.2")
    with daemon.connect() as idle, daemon.connect() as writer, daemon.connect() as reader:
        idle.call("info")
        writer.send(row_sums(7, 10, 10)[:-1])
        reader.send(request(1, "reduce", EMPTY_ROWS))
        request_id, error, _ = writer.receive()
        assert request_id == 7 and "stalled" in error
        assert writer.receive() is None
        hang_up = select.poll()
        hang_up.register(reader.socket, select.POLLRDHUP)
        assert hang_up.poll(PATIENCE * 1000)
        assert reader.receive() is None
        assert idle.call("info")["protocol"] == 1


def test_clients_wait_their_turn_when_descriptors_run_out(start_daemon):
    daemon = start_daemon()
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (daemon.descriptor_count() + 4, limits[1]))
    clients = [daemon.connect() for _ in range(10)]
    eventually(lambda: "cannot accept" in daemon.log())
    for client in clients:
        with client:
            assert client.call("info")["protocol"] == 1
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)


def test_an_idle_daemon_sleeps(start_daemon):
    daemon = start_daemon()

    def activity():
        threads = Path(f"/proc/{daemon.process.pid}/task").iterdir()
        lines = [line for thread in threads for line in (thread / "status").read_text().splitlines()]
        return [line for line in lines if line.startswith("State") or "ctxt_switches" in line]

    def is_still():
        before = activity()
        time.sleep(0.2)
        return activity() == before and not any("running" in line for line in before)

    with daemon.connect() as client:
        assert fits(client, 50_000)
        client.put("kept", ones(1000, 1000))
        with memfd(bytes(MIB)) as file:
            client.reduce({"dtype": "u8", "shape": [1, MIB], "buffer": client.attach(file)}, "row")
        client.reduce({"name": "kept"}, "row")
        eventually(is_still)
