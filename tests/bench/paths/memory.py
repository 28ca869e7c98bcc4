"""Shared memory that outlives any one daemon, so that it is filled only once."""

import ctypes
import fcntl
import mmap
import os

import numpy as np

# A Python that was built for an old C library has neither these nor os.memfd_create().
MFD_CLOEXEC, MFD_ALLOW_SEALING = 1, 2
F_ADD_SEALS, F_SEAL_SHRINK, F_SEAL_GROW = 1033, 2, 4


class SharedMemory:
    """A memfd that is sealed against shrinking, like those that the library makes."""

    def __init__(self, size: int) -> None:
        self.fd: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"rcs-bench", MFD_CLOEXEC | MFD_ALLOW_SEALING)
        if self.fd < 0:
            raise OSError(ctypes.get_errno(), "cannot create a memfd")
        os.ftruncate(self.fd, size)
        fcntl.fcntl(self.fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW)
        self.bytes = np.frombuffer(mmap.mmap(self.fd, size), np.uint8)
