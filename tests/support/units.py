"""Installs the daemon and its units for a test."""

import shutil
import subprocess

import pytest

from support.daemon import BIN


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def install(prefix):
    if not (BIN.parent / "cmake_install.cmake").exists():
        pytest.skip("the programs are not in a build folder")
    command = [tool("cmake"), "--install", BIN.parent, "--component", "daemon", "--prefix", prefix]
    subprocess.run(command, check=True, capture_output=True)
    return prefix
