"""The benchmark of the data paths. It builds on the kernels' benchmark and on the tests' support."""

import os
import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))
sys.path.insert(2, str(Path(__file__).resolve().parents[2]))

# LLVM's and Intel's OpenMP spin for 200 ms after a call, and read this as NumPy or PyTorch loads them.
os.environ.setdefault("KMP_BLOCKTIME", "5")

from command import main

sys.exit(main())
