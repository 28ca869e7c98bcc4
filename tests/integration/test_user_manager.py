"""The shipped user units under a real `systemd --user`."""

import os
import subprocess
from pathlib import Path

import pytest
from support.daemon import environment, eventually
from support.matrices import inline, results
from support.rpc import PATIENCE, Client, refused
from support.units import install, tool

SYSTEMD = "/lib/systemd/systemd"

# The manager takes over the cgroup that it starts in, and insists that the machine was booted with systemd. So it gets
# a new cgroup, $1, as the only one that it can see, and a /run of its own.
ENCLOSURE = """
echo $$ > "$1/cgroup.procs" && shift && exec unshare --mount --cgroup sh -ec '
    mount -t cgroup2 none /sys/fs/cgroup
    mount -t tmpfs none /run
    mkdir -p /run/systemd/system
    exec "$@"' sh "$@"
"""


def enclosed(cgroup, *arguments):
    return ["sh", "-c", ENCLOSURE, "sh", cgroup, SYSTEMD, *arguments]


def own_cgroup():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    paths = [line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::")]
    return Path(roots[0] + paths[0]) if roots and paths else pytest.skip("there is no cgroup2 hierarchy")


@pytest.fixture
def cgroup(socket_folder):
    """A new cgroup in which ENCLOSURE works. Whatever is left in it afterwards is killed."""
    path = own_cgroup() / socket_folder.name
    try:
        path.mkdir()
    except OSError as error:
        pytest.skip(f"systemd needs a cgroup of its own: {error}")
    try:
        trial = subprocess.run(enclosed(path, "--version"), capture_output=True, text=True)
        if trial.returncode != 0:
            pytest.skip(f"systemd cannot be given namespaces of its own: {trial.stderr}")
        yield path
    finally:
        if (path / "cgroup.kill").exists():
            (path / "cgroup.kill").write_text("1")
        eventually(lambda: "populated 0" in (path / "cgroup.events").read_text())
        for folder, _, _ in os.walk(path, topdown=False):
            os.rmdir(folder)


class UserManager:
    """Knows no units but rcsd's, and the few that every manager needs."""

    def __init__(self, folder):
        self.path = folder / "rcsd.sock"
        units = install(folder / "prefix") / "lib/systemd/user"
        (units / "basic.target").write_text("[Unit]\n")
        (units / "default.target").write_text("[Unit]\nWants=rcsd.socket\n")
        (units / "rcsd.service.d").mkdir()
        (units / "rcsd.service.d/test.conf").write_text("[Service]\nRestartSec=0\nStandardOutput=null\n")
        (folder / "rcsd.env").write_text("RCSD_OPTIONS=--device cpu\n")
        self.variables = environment(
            HOME=folder,
            XDG_RUNTIME_DIR=folder,
            XDG_CONFIG_HOME=folder,
            DBUS_SESSION_BUS_ADDRESS=f"unix:path={folder}/bus",
            SYSTEMD_UNIT_PATH=units,
            SYSTEMD_GENERATOR_PATH=folder / "none",
            SYSTEMD_ENVIRONMENT_GENERATOR_PATH=folder / "none",
        )

    def control(self, *arguments):
        command = [tool("systemctl"), "--user", *arguments, "rcsd.service"]
        run = subprocess.run(command, env=self.variables, capture_output=True, text=True, timeout=PATIENCE)
        assert run.returncode == 0, run.stderr
        return run.stdout.strip()

    def show(self, name):
        return self.control("show", "--value", f"--property={name}")

    def crash(self):
        restarts = self.show("NRestarts")
        self.control("kill", "--signal=KILL")
        eventually(lambda: self.show("NRestarts") != restarts)


@pytest.fixture
def systemd(socket_folder, cgroup):
    manager = UserManager(socket_folder)
    command = enclosed(cgroup, "--user", "--log-target=console")
    with subprocess.Popen(command, env=manager.variables, stdin=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: manager.path.exists() or process.poll() is not None)
            assert process.poll() is None
            yield manager
            manager.control("stop")
        finally:
            process.kill()


def assert_stored(systemd, expected):
    """Each matrix is one row of bytes, which its column maxima give back."""
    with Client(systemd.path) as client:
        assert {entry["name"] for entry in client.call("list")} == set(expected)
        for name, (generation, data) in expected.items():
            response = client.reduce({"name": name}, "column", op="max")
            assert (response["generation"], results(response).tobytes()) == (generation, data)
    assert systemd.show("NFileDescriptorStore") == str(len(expected))


def test_every_acknowledged_put_outlives_ten_crashes_and_a_restart_but_not_a_stop(systemd, rng):
    expected = {}
    assert systemd.show("ActiveState") == "inactive"
    for crash in range(10):
        with Client(systemd.path) as client:
            client.put("dropped", {"values": [[1]]})
            client.call("drop", {"name": "dropped"})
            for name in (f"new {crash}", "replaced"):
                row = rng.integers(0, 256, (1, 10_000), "u1")
                expected[name] = client.put(name, inline(row))["generation"], row.tobytes()
        systemd.crash()
        assert_stored(systemd, expected)
    systemd.control("restart")
    assert_stored(systemd, expected)
    assert systemd.show("StatusText").startswith("Serving")
    systemd.control("stop")
    assert_stored(systemd, {})


def test_as_many_names_as_a_user_may_have_outlive_a_crash(systemd):
    with Client(systemd.path) as client:
        names = [str(index) for index in range(client.call("info")["limits"]["max_names"])]
        for name in names:
            client.put(name, {"values": [[1]]})
        with refused("busy"):
            client.put("one more", {"values": [[1]]})
    systemd.crash()
    with Client(systemd.path) as client:
        assert [entry["name"] for entry in client.call("list")] == sorted(names)
