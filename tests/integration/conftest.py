"""Black-box tests of the built programs, which are found in $RCS_BIN (default: build/bin)."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.fixtures import *  # noqa: F403
