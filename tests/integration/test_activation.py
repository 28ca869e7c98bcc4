"""rcsd under systemd's protocols, and the units that use them."""

import configparser
import shutil
import socket
import subprocess
import time

import pytest
from support.daemon import BIN, environment, program
from support.rpc import PATIENCE, Client


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def connect_when_listening(path):
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return Client(path)
        except (FileNotFoundError, ConnectionRefusedError):
            assert time.monotonic() < deadline
            time.sleep(0.005)


def test_the_first_client_starts_the_daemon_and_gets_a_sum(socket_folder):
    path, unused, notify = (socket_folder / name for name in ("activated", "unused", "notify"))
    command = [tool("systemd-socket-activate"), f"--listen={path}", f"--setenv=NOTIFY_SOCKET={notify}"]
    command += [program("rcsd"), "--device", "cpu", "--socket", unused]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(str(notify))
        notices.settimeout(PATIENCE)
        with subprocess.Popen(command, env=environment()) as process:
            try:
                with connect_when_listening(path) as client:
                    assert client.reduce({"values": [[1e30, 1, -1e30]]}, "row")["values"] == [1]
                assert not unused.exists()
            finally:
                process.terminate()
        assert process.returncode == 0
        while notices.recv(4096) != b"READY=1":
            pass
        assert notices.recv(4096) == b"STOPPING=1"
    assert path.is_socket(), "the socket is systemd's to remove"


@pytest.fixture
def prefix(tmp_path):
    """A folder with the daemon's component installed in it."""
    if not (BIN.parent / "cmake_install.cmake").exists():
        pytest.skip("the programs are not in a build folder")
    command = [tool("cmake"), "--install", BIN.parent, "--component", "daemon", "--prefix", tmp_path]
    subprocess.run(command, check=True, capture_output=True)
    return tmp_path


def test_the_installed_units_are_valid_and_name_the_installed_program(prefix):
    units = [prefix / "lib/systemd/system" / name for name in ("rcsd.service", "rcsd.socket")]
    settings = configparser.ConfigParser(interpolation=None, strict=False)
    settings.read(units)
    assert settings["Service"]["ExecStart"].split()[0] == str(prefix / "bin/rcsd")
    assert f"u {settings['Service']['User']} " in (prefix / "lib/sysusers.d/rcsd.conf").read_text()
    command = [tool("systemd-analyze"), "verify", "--recursive-errors=no", *units]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
