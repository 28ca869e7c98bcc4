"""Open files of each kind that can be attached."""

import fcntl
import os
import tempfile


def _filled(file, data):
    assert file.write(data) == len(data)
    return file


def memfd(data=b"", *, size=None, seals=fcntl.F_SEAL_SHRINK):
    """A `size` beyond the data leaves a hole."""
    file = _filled(open(os.memfd_create("rcs-test", os.MFD_ALLOW_SEALING), "r+b", buffering=0), data)  # noqa: SIM115
    file.truncate(size)
    fcntl.fcntl(file, fcntl.F_ADD_SEALS, seals)
    return file


def unsealed_memfd(data):
    return memfd(data, seals=0)


def frozen_memfd(data):
    return memfd(data, seals=fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_WRITE)


def regular_file(data):
    return _filled(tempfile.TemporaryFile(buffering=0), data)


KINDS = [memfd, frozen_memfd, unsealed_memfd, regular_file]


def contents(file):
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)
