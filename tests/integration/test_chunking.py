"""Where a stream is cut makes no difference to the responses."""

import fcntl
import itertools
import os
import struct
import termios

import msgpack
import numpy as np
import pytest
from support.daemon import eventually
from support.files import memfd
from support.matrices import inline
from support.rpc import request

MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)
ATTACH = request(1, "attach")
BEFORE = [
    request(2**40, "reduce", {"matrix": inline(MATRIX), "per": "row"}),
    msgpack.packb([2, b"note", [{"a": msgpack.ExtType(1, b"xyz")}]]),
    request(300, "reduce", {"matrix": {"values": [[0.5, -70000], [None, 1]]}, "per": "column", "skip_nan": True}),
]
AFTER = [
    request(3, "no such method"),
    request(4, "describe", {"name": "no such name"}),
    b"\x94\x00\x05\xa6reduce\xc1",  # not MessagePack, so the daemon answers and hangs up
]


def await_reading(client):
    """Returns once the daemon has read all that was sent, so that what follows comes in another read."""

    def all_is_read():
        return struct.unpack("i", fcntl.ioctl(client.socket, termios.TIOCOUTQ, bytes(4))) == (0,)

    if not any(os.sched_yield() or all_is_read() for _ in range(100)):
        eventually(all_is_read)


def converse(daemon, parts, cuts, file):
    """Returns the responses by id. An attach begins a write, since its descriptor travels with that."""
    stream = b"".join(parts)
    attach = stream.index(ATTACH)
    edges = sorted({0, attach, *cuts, len(stream)})
    with daemon.connect() as client:
        for start, stop in itertools.pairwise(edges):
            client.send(stream[start:stop], [file.fileno()] if start == attach else [])
            if stop in cuts:
                await_reading(client)
        responses = {number: (error, result) for number, error, result in iter(client.receive, None)}
    del responses[1][1]["buffer"]  # ids are not reused
    return responses


@pytest.fixture
def file():
    with memfd(size=24) as opened:
        yield opened


def test_a_mixed_stream_may_be_cut_at_any_byte(daemon, file):
    parts = [*BEFORE, ATTACH, *AFTER]
    whole = converse(daemon, parts, [], file)
    assert whole[2**40][1]["data"] == struct.pack("<2f", 3, 12)
    assert whole[300][1]["values"] == [0.5, -69999]
    assert whole[1] == (None, {"size": 24})
    assert [whole[number][0].split(":")[0] for number in (3, 4, 5)] == ["bad_request", "not_found", "bad_request"]

    everywhere = range(1, sum(map(len, parts)))
    for cut in everywhere:
        assert converse(daemon, parts, [cut], file) == whole, f"cut at byte {cut}"
    assert converse(daemon, parts, everywhere, file) == whole


def test_a_large_request_may_be_cut_where_it_changes_buffers(daemon, file):
    """Its start is read into a window of 32 KiB, its middle straight into its own block, and its end as the start."""
    matrix = np.arange(20_000, dtype=np.int32).reshape(2, -1)
    large = request(2, "reduce", {"matrix": inline(matrix), "per": "row"})
    parts = [large, ATTACH, *AFTER]
    whole = converse(daemon, parts, [], file)
    assert whole[2][1]["data"] == matrix.sum(axis=1, dtype=np.int64).tobytes()

    for edge in 32, 2**15, len(large) - 2**15, 2**16, len(large):
        for cut in range(edge - 24, edge + 24):
            assert converse(daemon, parts, [cut], file) == whole, f"cut at byte {cut}"
