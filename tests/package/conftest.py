"""Tests of what is installed and packaged from the build folder of $RCS_BIN (default: build/bin)."""

import re
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from debs import BUILD, installer, output, unpack
from support.units import tool


@pytest.fixture(scope="session", autouse=True)
def plain_build():
    cache = BUILD / "CMakeCache.txt"
    if not cache.exists():
        pytest.skip("the programs are not in a build folder")
    if re.search(r"^RCS_SANITIZE:STRING=.", cache.read_text(), re.MULTILINE):
        pytest.skip("a sanitized build is not for installing")


@pytest.fixture(scope="session")
def deb(tmp_path_factory):
    """The package, made under a umask that must not show in it."""
    tool("dpkg-shlibdeps")
    folder = tmp_path_factory.mktemp("deb")
    source = f"CPACK_INSTALL_CMAKE_PROJECTS={installer(folder)};rcs;ALL;/"
    no_make = "CPACK_CMAKE_GENERATOR=Ninja"  # for which CPack builds nothing first
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-D", source, "-D", no_make, "-B", folder, umask=0o077)
    (package,) = folder.glob("*.deb")
    return package


@pytest.fixture(scope="session")
def usr(deb, tmp_path_factory):
    """The package's /usr, unpacked outside the checkout. Do not change it."""
    return unpack(deb, tmp_path_factory.mktemp("unpacked"))
