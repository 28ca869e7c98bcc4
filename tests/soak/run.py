"""A soak: a warm-up, a rest, the load, and a rest. The second rest must look like the first."""

import contextlib
import random
import time

from soak import gauges
from soak.crowd import UIDS, Crowd
from support.rpc import PATIENCE, RpcError

SAMPLES = 60
REQUESTS_TO_A_KILL = 400


class Soak:
    def __init__(self, daemon, monitor, crowd):
        self.daemon, self.monitor, self.crowd = daemon, monitor, crowd
        self.start = self.read()

    def read(self):
        return gauges.read(self.daemon, self.monitor)

    def drop(self, name, uid):
        with contextlib.suppress(RpcError):
            self.monitor.call("drop", {"name": name, "uid": uid if len(UIDS) > 1 else None})

    def load(self, requests, *, until_every_kind):
        """Returns samples of the gauges, which are evenly spaced in requests."""
        samples = []
        first = self.crowd.tallies()["checked"]
        deadline = time.monotonic() + PATIENCE
        self.crowd.gather()
        while True:
            self.crowd.check()
            tallies = self.crowd.tallies()
            done = tallies["checked"] - first
            missing = [kind for kind, count in tallies.items() if count == 0] if until_every_kind else []
            if done >= requests and not missing:
                break
            assert time.monotonic() < deadline, f"stuck after {done} requests, with none of {missing}"
            if len(samples) < min(SAMPLES, SAMPLES * done // requests):
                samples.append(self.read())
                deadline = time.monotonic() + 2 * PATIENCE
            if self.crowd.kills < tallies["checked"] // REQUESTS_TO_A_KILL:
                pid, uid = self.crowd.replace_one()
                self.drop(f"own {pid}", uid)
            else:
                time.sleep(0.005)
        samples.append(self.read())
        self.crowd.disperse()
        return samples

    def rest(self):
        """Drops what is stored, and waits for the daemon to give everything back, its pool too."""
        deadline = time.monotonic() + PATIENCE
        while True:
            for uid in UIDS:
                for stored in self.monitor.call("list", {"uid": uid if len(UIDS) > 1 else None}):
                    self.drop(stored["name"], uid)
            settled = not gauges.leftovers(self.start, self.read())
            time.sleep(0.1)
            leftovers = gauges.leftovers(self.start, now := self.read())
            if settled and not leftovers:
                return now
            assert time.monotonic() < deadline, f"not given back (before, after): {leftovers}"


def soak(daemon, clients, requests, seed):
    """Raises AssertionError on a wrong answer, or if something is not given back. Else returns figures and `faults`."""
    with daemon.connect() as monitor, Crowd(daemon, clients, random.Random(seed)) as crowd:
        run = Soak(daemon, monitor, crowd)
        was_healthy = monitor.call("stats")["gpu"]["healthy"]
        run.load(requests // 10, until_every_kind=True)
        warm = run.rest()
        samples = run.load(requests, until_every_kind=False)
        end = run.rest()
        third = -(-len(samples) // 3)
        early, late = gauges.medians(samples[:third]), gauges.medians(samples[-third:])
        stats = monitor.call("stats")
        figures = {
            "gauges": {"start": run.start, "warm": warm, "early": early, "late": late, "end": end},
            "samples": samples,
            "clients": crowd.tallies(),
            "daemon": {topic: stats[topic] for topic in ("requests", "errors", "reductions", "bytes")},
        }
    faults = {
        "rose between the rests": gauges.rises_at_rest(warm, end),
        "rose under load": gauges.rises_under_load(early, late, clients, requests),
        "internal errors": stats["errors"]["internal"],
        "the GPU failed": stats["gpu"]["healthy"] != was_healthy,
    }
    return figures | {"faults": {kind: found for kind, found in faults.items() if found}}
