"""The client processes of a soak."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from support.daemon import environment, program
from support.rpc import PATIENCE

# Root can be several users, who then take turns in the daemon.
UIDS = [0, 54321, 54322] if os.geteuid() == 0 else [os.geteuid()]
TEMPERS = ["bulky", *["restless"] * 5, "steady", "steady"]


class Crowd:
    """Keeps a client in each seat, until its `with` block ends. Steady ones are never killed."""

    def __init__(self, daemon, seats, random):
        self.kills = self.kills_in_mid_request = 0
        self._socket, self._random = daemon.path, random
        if len(UIDS) > 1:
            daemon.path.parent.chmod(0o711)
            daemon.path.chmod(0o666)
        self._names = subprocess.check_output([program("soak-client"), "--tallies"], text=True).split()
        self._folder = tempfile.TemporaryDirectory(prefix="rcs-")
        self._log = Path(self._folder.name, "log")
        self._ledger = np.memmap(Path(self._folder.name, "ledger"), np.uint64, "w+", shape=(seats, len(self._names)))
        self._clients = {}
        self._mortals = [seat for seat in range(seats) if TEMPERS[seat % len(TEMPERS)] != "steady"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self._clients.values():
            client.kill()
            client.wait()
        self._folder.cleanup()

    def _seat(self, seat):
        words = [program("soak-client"), self._socket, self._ledger.filename, seat, UIDS[seat % len(UIDS)]]
        words += [self._random.getrandbits(64), TEMPERS[seat % len(TEMPERS)]]
        with self._log.open("ab") as log:
            self._clients[seat] = subprocess.Popen([str(word) for word in words], stderr=log, env=environment())

    def _expect(self, client, *statuses):
        assert client.returncode in statuses, f"{client.args} exited {client.returncode}:\n{self._log.read_text()}"

    def gather(self):
        for seat in range(len(self._ledger)):
            self._seat(seat)

    def check(self):
        for client in self._clients.values():
            client.poll()
            self._expect(client, None)

    def replace_one(self):
        """Returns the pid and the uid of the client that it killed."""
        seat = self._random.choice(self._mortals)
        client = self._clients[seat]
        client.kill()
        client.wait()
        self._expect(client, -signal.SIGKILL)
        self.kills += 1
        self.kills_in_mid_request += int(self._ledger[seat, self._names.index("unanswered")])
        self._seat(seat)
        return client.pid, UIDS[seat % len(UIDS)]

    def disperse(self):
        for client in self._clients.values():
            client.terminate()
        for client in self._clients.values():
            client.wait(PATIENCE)
            # One that has only just started has no handler yet.
            self._expect(client, 0, -signal.SIGTERM)
        self._clients.clear()

    def tallies(self):
        """What the clients have done so far, by kind."""
        totals = dict(zip(self._names, self._ledger.sum(axis=0).tolist(), strict=True))
        del totals["unanswered"]
        return totals | {"kills": self.kills, "kills in mid-request": self.kills_in_mid_request}
