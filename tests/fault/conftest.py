"""Tests of what the programs do when something fails under them. The faults are linked into test programs alone."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.fixtures import *  # noqa: F403
