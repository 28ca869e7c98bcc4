"""A short soak. `python3 tests/soak` is the long one."""

import pytest
from soak.run import soak
from support.daemon import Daemon


# The mock brings the GPU's lanes, cache and pins into play on any machine.
@pytest.mark.parametrize("executable", [pytest.param("rcsd", marks=pytest.mark.bulk), "rcsd-mock-gpu"])
def test_a_crowd_gets_right_answers_and_leaves_nothing_behind(executable):
    with Daemon("--threads", "4", executable=executable) as daemon:
        clients = soak(daemon, clients=24, requests=6000, seed=1)["clients"]
    assert clients["checked"] > 6000
    assert clients["kills in mid-request"] > 0
