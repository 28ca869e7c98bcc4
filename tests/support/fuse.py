"""A FUSE file system whose every name is one file, and which can be told to stop answering.

Its server is this module run as a program, with a mount namespace of its own, so that the mount ends with it.
"""

import ctypes
import errno
import os
import select
import struct
import subprocess
import sys
import threading
from pathlib import Path

LOOKUP, FORGET, GETATTR, OPEN, READ, STATFS, RELEASE, FLUSH, INIT, INTERRUPT = 1, 2, 3, 14, 15, 17, 18, 25, 26, 36
BATCH_FORGET = 42
_REQUEST = struct.Struct("<IIQQIII4x")
_CLONE_NEWNS, _MS_REC_PRIVATE = 0x20000, 0x44000


class Mount:
    """Serves the bytes of `source`. `problem` says why it could not be mounted, or is empty."""

    def __init__(self, source):
        self._folder = source.parent / "mount"
        self._folder.mkdir()
        command = [sys.executable, "-I", "-S", __file__, source, self._folder, str(threading.get_native_id())]
        self._server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.problem = self._server.stdout.readline().decode().strip()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._server:
            self._server.kill()

    def open(self):
        return open(f"/proc/{self._server.pid}/root{self._folder}/file", "rb", buffering=0)

    def stall(self, operation):
        """From now on it holds back such requests, but for the test's own. None answers them all."""
        self._server.stdin.write(bytes([operation or 0]))
        while self._server.stdout.readline() != b"told\n":
            assert self._server.poll() is None

    def await_stall(self):
        assert select.select([self._server.stdout], [], [], 60)[0]
        assert self._server.stdout.readline() == b"held\n"


def _attributes(node, size):
    return struct.pack("<6Q10I", node, size, 0, 0, 0, 0, 0, 0, 0, 0o40755 if node == 1 else 0o100644, 1, 0, 0, 0, 0, 0)


def _answer(device, request, data):
    _, operation, unique, node, *_ = _REQUEST.unpack_from(request)
    if operation in (FORGET, BATCH_FORGET, INTERRUPT):
        return
    offset, size = struct.unpack_from("<8xQI", request, _REQUEST.size) if operation == READ else (0, 0)
    body = {
        INIT: struct.pack("<4I2HI40x", 7, 31, 1 << 17, 1, 0, 0, 1 << 16),  # with asynchronous reads
        LOOKUP: struct.pack("<Q32x", 2) + _attributes(2, len(data)),
        GETATTR: bytes(16) + _attributes(node, len(data)),
        OPEN: bytes(16),
        READ: data[offset : offset + size],
        STATFS: bytes(80),
        FLUSH: b"",
        RELEASE: b"",
    }.get(operation)
    error, body = (-errno.ENOSYS, b"") if body is None else (0, body)
    os.write(device, struct.pack("<IiQ", 16 + len(body), error, unique) + body)


def _mount(folder):
    libc = ctypes.CDLL(None, use_errno=True)
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id={os.getuid()},group_id={os.getgid()}".encode()
    if (
        libc.unshare(_CLONE_NEWNS)
        or libc.mount(None, b"/", None, _MS_REC_PRIVATE, None)
        or libc.mount(b"rcs-test", os.fsencode(folder), b"fuse", 0, options)
    ):
        raise OSError(os.strerror(ctypes.get_errno()))
    return device


def _serve(device, data, tester):
    stalled, held = 0, []
    while True:
        if device in select.select([0, device], [], [])[0]:
            request = os.read(device, 1 << 18)
            _, operation, *_, caller = _REQUEST.unpack_from(request)
            if operation == stalled and caller != tester:
                held.append(request)
                print("held", flush=True)
            else:
                _answer(device, request, data)
        elif order := os.read(0, 1):
            stalled = order[0]
            while held:
                _answer(device, held.pop(), data)
            print("told", flush=True)
        else:
            return


def _main(source, folder, tester):
    try:
        device = _mount(folder)
    except OSError as error:
        print(error)
        return
    print(flush=True)
    _serve(device, Path(source).read_bytes(), int(tester))


if __name__ == "__main__":
    _main(*sys.argv[1:])
