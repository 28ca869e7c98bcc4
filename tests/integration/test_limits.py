"""Under any resource limit, a program gives the right answer or says what it lacks. None dies of a signal, or hangs."""

import os
import subprocess
from resource import RLIMIT_STACK, getrlimit

import numpy as np
import pytest
from cli_support import run_cli
from support.daemon import BIN, environment, program
from support.files import memfd, regular_file
from support.matrices import in_buffer, inline, results
from support.rpc import PATIENCE, refused
from support.users import needs_root

KIB, MIB = 1 << 10, 1 << 20
ONES = np.ones((600, 500), np.float32)

pytestmark = pytest.mark.skipif(
    (cache := BIN.parent / "CMakeCache.txt").exists() and "RCS_SANITIZE:STRING=\n" not in cache.read_text(),
    reason="a sanitizer needs more than these limits leave",
)

# From too little for anything to ample, which is the last of each.
LIMITS = {
    "stack": [64 * KIB, 128 * KIB, min(1 << 40, getrlimit(RLIMIT_STACK)[1] % 2**64)],
    "fsize": [0, MIB, 64 * MIB],
    "nofile": [*range(4, 18), 64],
    "as": [*range(8 * MIB, 100 * MIB, 4 * MIB), 1 << 34],
    "nproc": [*range(12), 4096],
}
RESOURCES = [pytest.param(name, marks=[needs_root] if name == "nproc" else []) for name in LIMITS]


def under(resource, limit):
    """Root has no limit on threads, so that one is tried as a user who has no other processes."""
    other_user = ["setpriv", f"--reuid={60000 + os.getpid() % 4000}", "--inh-caps=+dac_override"]
    return [
        *([*other_user, "--ambient-caps=+dac_override"] if resource == "nproc" else []),
        "prlimit",
        f"--{resource}={limit}",
    ]


def check_each_limit(resource, command, source, expected, variables):
    for limit in LIMITS[resource]:
        with source.open("rb") as stdin:
            done = subprocess.run(
                [*under(resource, limit), *command],
                stdin=stdin,
                capture_output=True,
                env=environment(**variables),
                timeout=PATIENCE,
            )
        if done.returncode == 0 or resource == "stack" or limit == LIMITS[resource][-1]:
            assert (done.returncode, done.stdout) == (0, expected), (limit, done.stderr)
        else:
            assert done.returncode > 0 and done.stderr and not done.stdout, (limit, done.returncode, done.stderr)


@pytest.mark.parametrize("resource", RESOURCES)
@pytest.mark.parametrize("name", ["ones.csv", "ones.npy"])
def test_rcs_cli_and_its_private_daemon(resource, name, tmp_path, no_daemon):
    (tmp_path / "ones.csv").write_text("1.5,2.5\n" * 200_000)
    np.save(tmp_path / "ones.npy", np.tile([1.5, 2.5], (200_000, 1)))
    check_each_limit(resource, [program("rcs-cli"), "col"], tmp_path / name, b"300000\n500000\n", no_daemon)


@pytest.mark.parametrize("resource", RESOURCES)
@pytest.mark.parametrize("source", ["file", "shared"])
@pytest.mark.parametrize("in_process", [True, False])
def test_the_libraries(resource, source, in_process, tmp_path, daemon):
    ONES.tofile(tmp_path / "ones")
    words = f"dtype=2 rows=600 columns=500 per=1 room=2000 source={source} socket={'' if in_process else daemon.path}"
    expected = b"f32 500 0\n" + ONES.sum(axis=0).tobytes()
    check_each_limit(resource, [program("client-driver"), *words.split()], tmp_path / "ones", expected, {})


@pytest.mark.parametrize("name", ["rcsd", "client-driver"])
def test_a_program_that_barely_loads_is_not_killed(name):
    """CUDA's runtime allocates before main(), and a window of about 200 KiB would show if it found no room."""

    def status(kib):
        return subprocess.run([*under("as", kib * KIB), program(name), "--help"], capture_output=True).returncode

    unloadable = next(kib for kib in range(128 << 10, 0, -1024) if status(kib) == 127)
    assert not [kib for kib in range(unloadable - 1024, unloadable + 1536, 32) if status(kib) < 0]


@pytest.mark.parametrize("limit", [32 * KIB, 128 * KIB])
def test_rcsd_serves_large_requests_with_a_small_stack(start_daemon, limit):
    with start_daemon(launcher=under("stack", limit)).connect() as client, regular_file(ONES.tobytes()) as file:
        with_gaps = in_buffer(ONES[:, ::2], client.attach(file))
        client.put("a", with_gaps)
        for matrix in inline(ONES[:, :250]), {"values": ONES[:, :250].tolist()}, with_gaps, {"name": "a"}:
            response = client.reduce(matrix, "row")
            assert list(response["values"] if "values" in matrix else results(response)) == [250] * 600
        assert not results(client.reduce(with_gaps, "column", op="var")).any()


def test_a_put_over_the_limit_on_a_files_size_is_refused(start_daemon):
    with start_daemon(launcher=under("fsize", MIB)).connect() as client, memfd(ONES.tobytes()) as file:
        client.put("a", inline(ONES[:2]))
        for matrix in inline(ONES), in_buffer(ONES, client.attach(file)):
            with refused("too_large", "ulimit -f"):
                client.put("a", matrix)
        assert results(client.reduce({"name": "a"}, "row")).tolist() == [500, 500]


def test_rcsd_serves_on_when_its_log_is_full(start_daemon):
    daemon = start_daemon(launcher=under("fsize", 5))
    with daemon.connect() as client:
        assert results(client.reduce(inline(ONES[:1]), "row")).tolist() == [500]
    assert daemon.log() == "rcsd:"


def test_rcs_cli_names_the_limit_that_refuses_a_put(daemon):
    command = [*under("fsize", 4096), program("rcs-cli"), "put", "--socket", daemon.path, "a"]
    for rows in 300, 100_000:
        done = subprocess.run(command, input="1 2\n" * rows, capture_output=True, text=True, env=environment())
        assert done.returncode == 1 and "ulimit -f" in done.stderr, done.stderr


def test_rcsd_does_not_start_with_too_few_descriptors_for_a_client(start_daemon):
    with pytest.raises(AssertionError, match="the limit on open files is 15; raise ulimit -n to 16"):
        start_daemon(launcher=under("nofile", 15))


@pytest.mark.parametrize(("quota", "threads"), [(50_000, 1), (100_000, 1), (100_001, 2)])
def test_rcsd_has_a_thread_for_each_cpu_of_its_quota(start_daemon, tmp_path, quota, threads):
    (tmp_path / "cpu").mkdir()
    for name, text in {
        "cpu.max": f"{quota} 100000",
        "cpu/cpu.cfs_quota_us": quota,
        "cpu/cpu.cfs_period_us": 100000,
    }.items():
        (tmp_path / name).write_text(f"{text}\n")
    launcher = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /sys/fs/cgroup && exec "$@"', tmp_path]
    if subprocess.run([*launcher, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs a mount namespace, to stand in for the cgroup")
    with start_daemon(launcher=launcher).connect() as client:
        assert client.call("info")["cpu"]["threads"] == min(threads, len(os.sched_getaffinity(0)))


@pytest.mark.parametrize("length", [*range(84, 89), 100, 250])
def test_a_private_daemon_starts_whatever_the_length_of_tmpdir(no_daemon, socket_folder, length):
    folder = socket_folder / ("t" * (length - len(str(socket_folder)) - 1))
    folder.mkdir()
    assert run_cli("row", data="1 2", **no_daemon | {"TMPDIR": folder}).results() == ["3"]
    assert not list(folder.iterdir())
