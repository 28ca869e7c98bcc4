"""The benchmark of column sums of a large CSV file. It builds on the tests' support."""

import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[2]))

from comparison import main

sys.exit(main())
