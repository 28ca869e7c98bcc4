"""Plays systemd's part for one service: its socket, its notifications and its descriptor store."""

import contextlib
import os
import socket
import subprocess
import sys
import threading

from support.daemon import environment, eventually, program
from support.rpc import PATIENCE, Client

# Moves the descriptors in argv[1] to 3, 4 and so on, and becomes the rest of argv.
_LAUNCHER = """
import fcntl, os, sys
passed = [int(word) for word in sys.argv[1].split()]
copies = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 3 + len(passed)) for fd in passed]
for fd in passed:
    os.close(fd)
for place, fd in enumerate(copies, 3):
    os.dup2(fd, place)
os.execve(sys.argv[2], sys.argv[2:], {**os.environ, "LISTEN_PID": str(os.getpid())})
"""


class Manager:
    """`store` lists (name, descriptor), and `notices` every message. Barriers wait while `answering` is clear."""

    def __init__(self, folder):
        self.store = []
        self.notices = []
        self.answering = threading.Event()
        self.answering.set()
        self._folder = folder
        self._process = None
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self._listener.bind(str(folder / "rcsd.sock"))
        self._listener.listen()
        self._inbox = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._inbox.bind(str(folder / "notify"))
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.answering.set()
        with self._listener, self._inbox, contextlib.ExitStack() as stack:
            stack.callback(self._close)
            if self._process:
                self.stop()

    def _close(self):
        self._inbox.shutdown(socket.SHUT_RD)
        self._reader.join()
        for _, descriptor in self.store:
            os.close(descriptor)

    def _read(self):
        while True:
            message, descriptors, _, _ = socket.recv_fds(self._inbox, 4096, 1)
            if not message:
                return
            self.notices.append(message.decode())
            self._obey(dict(line.split("=", 1) for line in message.decode().splitlines()), descriptors)

    def _obey(self, fields, descriptors):
        if "FDSTORE" in fields:
            self.store.append((fields["FDNAME"], descriptors.pop()))
        if "FDSTOREREMOVE" in fields:
            descriptors += [descriptor for name, descriptor in self.store if name == fields["FDNAME"]]
            self.store = [(name, descriptor) for name, descriptor in self.store if name != fields["FDNAME"]]
        if "BARRIER" in fields:
            self.answering.wait(PATIENCE)
        for descriptor in descriptors:
            os.close(descriptor)

    def start(self, *arguments, journal=False, executable="rcsd", **variables):
        """Starts rcsd and waits until it is ready. With `journal`, its log passes for the journal."""
        passed = [*self.store[:1], ("rcsd.socket", self._listener.fileno()), *self.store[1:]]
        names, descriptors = zip(*passed, strict=True)
        variables |= {"LISTEN_FDS": len(passed), "LISTEN_FDNAMES": ":".join(names)}
        command = [sys.executable, "-S", "-c", _LAUNCHER, " ".join(map(str, descriptors))]
        command += [program(executable), "--device", "cpu", *arguments]
        starts = self.notices.count("READY=1")
        with (self._folder / "log").open("wb") as log:
            file = os.fstat(log.fileno())
            variables["JOURNAL_STREAM"] = f"{file.st_dev}:{file.st_ino if journal else 0}"
            variables = environment(NOTIFY_SOCKET=self._folder / "notify", **variables)
            self._process = subprocess.Popen(command, stderr=log, env=variables, pass_fds=descriptors)
        eventually(lambda: self.notices.count("READY=1") > starts or self._process.poll() is not None)
        assert self._process.poll() is None, self.log()

    def terminate(self):
        self._process.terminate()

    def stop(self):
        self.terminate()
        assert self.wait() == 0, self.log()

    def wait(self):
        """Returns the exit status."""
        try:
            return self._process.wait(PATIENCE)
        finally:
            self.crash()

    def crash(self):
        self._process.kill()
        self._process.wait()
        self._process = None

    def connect(self):
        return Client(self._folder / "rcsd.sock")

    def call(self, method, params=None):
        with self.connect() as client:
            return client.call(method, params)

    def log(self):
        return (self._folder / "log").read_text(errors="replace")

    def names(self):
        return sorted(name for name, _ in self.store)
