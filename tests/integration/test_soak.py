"""A short soak. `python3 tests/soak` is the long one."""

from soak.run import soak
from support.daemon import Daemon


def test_a_crowd_gets_right_answers_and_leaves_nothing_behind():
    with Daemon("--threads", "4") as daemon:
        clients = soak(daemon, clients=32, requests=10_000, seed=1)["clients"]
    assert clients["checked"] > 10_000
    assert clients["kills in mid-request"] > 0
