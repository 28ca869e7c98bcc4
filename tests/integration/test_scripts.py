"""How the scripts configure a build, with stand-ins for the driver, the toolkit and CMake."""

import os
import subprocess
from pathlib import Path

import pytest

COMMON = Path(__file__).parents[2] / "scripts" / "common.sh"


@pytest.mark.parametrize(
    ("cards", "native"),
    [("9.0", True), ("7.5 9.0", True), ("12.0", False), ("6.1", False), ("9.0 6.1", False), ("", False)],
)
def test_build_is_native_only_for_cards_that_the_toolkit_and_kernels_suit(tmp_path, cards, native):
    for name, lines in {"nvidia-smi": cards, "nvcc": "sm_61 sm_75 sm_90", "cmake": '"$@"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\nprintf '%s\\n' {lines}\n")
        (tmp_path / name).chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CUDACXX": str(tmp_path / "nvcc")}
    command = ["bash", "-euc", 'source "$1"; project_configure "$2"', "test", COMMON, tmp_path]
    options = subprocess.check_output(command, env=environment, text=True).split()
    assert ("-DCMAKE_CUDA_ARCHITECTURES=native" in options) == native
