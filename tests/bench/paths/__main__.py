"""The benchmark of the data paths. It builds on the kernels' benchmark and on the tests' support."""

import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))
sys.path.insert(2, str(Path(__file__).resolve().parents[2]))

from command import main

sys.exit(main())
