"""A short soak. `python3 tests/soak` is the long one."""

import pytest
from soak.run import soak
from support.daemon import Daemon


# The mock brings the GPU's lanes, cache and pins into play on any machine.
@pytest.mark.parametrize("executable", [pytest.param("rcsd", marks=pytest.mark.bulk), "rcsd-mock-gpu"])
def test_a_crowd_gets_right_answers_and_leaves_nothing_behind(executable):
    # The mock's GPU memory is the heap, which would otherwise keep it after use.
    env = {"MALLOC_MMAP_THRESHOLD_": 128 << 10} if executable == "rcsd-mock-gpu" else None
    with Daemon("--threads", "4", executable=executable, env=env) as daemon:
        figures = soak(daemon, clients=24, requests=6000, seed=1)
    assert figures["faults"] == {}
    assert figures["clients"]["kills in mid-request"] > 0
