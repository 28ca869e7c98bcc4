"""A MessagePack-RPC client that knows nothing of rcs."""

import struct

import pytest


@pytest.fixture
def session(daemon):
    rpc = pytest.importorskip("pynvim.msgpack_rpc")
    connection = rpc.socket_session(str(daemon.path))
    yield connection
    connection.close()


def test_pynvim_sums_values(session):
    result = session.request("reduce", {"per": "row", "matrix": {"values": [[1e30, 1, -1e30], [1, 2, 3]]}})
    assert result["values"] == [1, 6]


def test_pynvim_sums_bytes(session):
    matrix = {"dtype": "f32", "shape": [2, 2], "data": struct.pack("<4f", 1, 2, 3, 4)}
    assert struct.unpack("<2f", session.request("reduce", {"per": "column", "matrix": matrix})["data"]) == (4, 6)


def test_pynvim_raises_an_error_and_goes_on(session):
    session.error_wrapper = RuntimeError
    with pytest.raises(RuntimeError, match=r"^bad_request: per is missing"):
        session.request("reduce", {})
    assert session.request("info")["protocol"] == 1
