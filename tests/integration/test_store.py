"""Stored matrices: their names, their memory and their copies on the GPU."""

import os

import numpy as np
import pytest
from support import oracle
from support.daemon import Daemon, eventually
from support.files import KINDS, memfd
from support.matrices import STORAGE, generate, in_buffer, inline, random_bits, results
from support.rpc import refused, request
from support.users import ALICE, connect_as, needs_root

MIB = 1 << 20
SMALL = {"values": [[1, 2, 3], [4, 5, 6]]}

per_axis = pytest.mark.parametrize("per", ["row", "column"])


def filled(value, mebibytes):
    return inline(np.full((mebibytes, MIB), value, np.uint8))


def row_sums(client, name, **params):
    return results(client.reduce({"name": name}, "row", **params)).tolist()


def names(client, **params):
    return [entry["name"] for entry in client.call("list", params)]


def drop_all(client):
    for name in names(client):
        client.call("drop", {"name": name})


@pytest.fixture
def device_client(device_client):
    yield device_client
    drop_all(device_client)


@pytest.fixture
def client(start_daemon):
    with start_daemon("--max-memory", "64M").connect() as connection:
        yield connection


@pytest.fixture(scope="module")
def small_cache_daemon(gpu_daemon):
    with Daemon("--gpu-memory", "10M") as running:
        yield running


@pytest.fixture
def small_cache_client(small_cache_daemon):
    with small_cache_daemon.connect() as connection:
        yield connection
        drop_all(connection)
        eventually(lambda: connection.call("info")["gpu"]["cached"] == 0)


def test_a_matrix_is_put_described_listed_and_dropped(client):
    entry = client.put("größe €", SMALL, meta=b"\0labels")
    assert {"name": "größe €", "dtype": "i64", "shape": [2, 3], "bytes": 48, "on_gpu": False}.items() <= entry.items()
    assert client.call("describe", {"name": "größe €"}) == {**entry, "meta": b"\0labels"}
    assert client.call("list") == [entry]
    assert client.reduce({"name": "größe €"}, "row")["generation"] == entry["generation"]
    assert row_sums(client, "größe €") == [6, 15]
    assert client.call("drop", {"name": "größe €"}) is None
    assert client.call("list") == []
    for method in ("describe", "drop"):
        with refused("not_found", "name"):
            client.call(method, {"name": "größe €"})
    with refused("not_found", "matrix.name"):
        row_sums(client, "größe €")


@pytest.mark.parametrize("meta", [None, b"", bytes(range(256)) * 4096], ids=["none", "empty", "large"])
def test_meta_comes_back_as_it_was(client, meta):
    client.put("n" * 255, SMALL, meta=meta)
    assert client.call("describe", {"name": "n" * 255})["meta"] == meta
    assert row_sums(client, "n" * 255) == [6, 15]


def test_names_and_meta_have_limits(client):
    limits = client.call("info")["limits"]
    with refused("bad_request", "name"):
        client.put("n" * 256, SMALL)
    with refused("too_large", "meta"):
        client.put("a", SMALL, meta=bytes(limits["max_meta"] + 1))
    all_names = [str(index) for index in range(limits["max_names"])]
    for name in all_names:
        client.put(name, SMALL)
    with refused("busy", "max_names"):
        client.put("one more", SMALL)
    client.put("5", SMALL)
    assert names(client) == sorted(all_names)


def test_generations_never_repeat_even_after_a_restart(start_daemon):
    generations = []
    for _ in range(2):
        with start_daemon().connect() as client:
            generations += [client.put("a", SMALL)["generation"] for _ in range(3)]
    assert len(set(generations)) == 6 and min(generations) > 0 and max(generations) < 2**53


@per_axis
def test_stored_matrices_give_the_same_bits(device_client, device, rng, per):
    for shape in [(0, 3), (3, 0), (1, 1), (33, 31), (2, 300_001), (701, 1003)]:
        array = generate("cancelling", rng, shape if per == "row" else shape[::-1], "f64", per)
        assert device_client.put("a", inline(array))["on_gpu"] == (device == "gpu" and array.size > 0)
        oracle.assert_reduces(device_client, {"name": "a"}, array, per, device=device)
    oracle.assert_reduces(device_client, {"name": "a"}, array, per, device=device, rows=[3, 500], columns=[1, 98])
    oracle.assert_reduces(device_client, {"name": "a"}, array, per, device="auto", rows=[3, 9])


@pytest.mark.parametrize("dtype", STORAGE)
def test_every_type_is_stored(device_client, device, rng, dtype):
    array = random_bits(rng, (19, 23), dtype)
    assert device_client.put("a", inline(array, dtype))["dtype"] == dtype
    response = device_client.reduce({"name": "a"}, "column", op="max", skip_nan=True, device=device)
    oracle.assert_same_bits(results(response), oracle.reduce(array, "column", dtype=dtype, op="max", skip_nan=True))


@pytest.mark.parametrize("make", KINDS)
@pytest.mark.parametrize("shape", [(40, 70_001), (70_001, 40)])
def test_any_layout_in_any_file_is_stored(client, rng, make, shape):
    whole = rng.integers(0, 2**32, shape, np.uint32)
    with make(b"\0" + whole.tobytes()) as file:
        buffer = client.attach(file)
    for array in (whole, whole.T, whole[:, :-1], whole[::3, ::2].T, whole[:, :1]):
        assert client.put("a", in_buffer(array, buffer, 1))["shape"] == list(array.shape)
        client.put("copy", {"name": "a"})
        for axis, per in enumerate(("column", "row")):
            oracle.assert_same_bits(results(client.reduce({"name": "copy"}, per)), array.sum(axis, np.uint64))


def test_put_takes_a_snapshot(client):
    array = np.ones((2, 3), np.uint8)
    with memfd(array.tobytes()) as file:
        client.put("a", in_buffer(array, client.attach(file)))
        os.pwrite(file.fileno(), bytes(6), 0)
    client.put("a", {"name": "a"})
    assert row_sums(client, "a") == [3, 3]


@pytest.mark.parametrize(
    "upset", [("drop", {"name": "a"}), ("put", {"name": "a", "matrix": SMALL})], ids=lambda u: u[0]
)
def test_a_request_finishes_on_the_matrix_that_it_found(device_client, device, upset):
    generation = device_client.put("a", filled(1, 32))["generation"]
    device_client.send(request(1, "reduce", {"per": "row", "matrix": {"name": "a"}, "device": device}) * 20)
    device_client.send(request(2, *upset))
    for index, error, result in (device_client.receive() for _ in range(21)):
        assert error is None
        assert index == 2 or (result["generation"], results(result).tolist()) == (generation, [MIB] * 32)


def test_of_two_pipelined_puts_the_later_stays(client):
    client.put("large", filled(1, 24))
    puts = [request(1, "put", {"name": "a", "matrix": matrix}) for matrix in ({"name": "large"}, SMALL)]
    client.send(b"".join(puts))
    assert [client.receive()[1] for _ in puts] == [None, None]
    assert row_sums(client, "a") == [6, 15]


def test_a_matrix_is_charged_until_dropped_and_survives_a_failed_put(start_daemon):
    daemon = start_daemon("--max-user-memory", "16M")
    with daemon.connect() as first:
        first.put("a", filled(1, 6))
    with daemon.connect() as client:
        with refused("busy"):
            client.put("a", filled(2, 6))
        with refused("too_large", "--max-user-memory"):
            client.put("a", filled(2, 9))
        assert row_sums(client, "a") == [MIB] * 6
        client.call("drop", {"name": "a"})
        assert client.put("b", filled(2, 6))["bytes"] == 6 * MIB


def test_put_that_cannot_fit_beside_its_own_buffer_is_too_large(start_daemon):
    matrix = {"dtype": "u8", "shape": [5, MIB]}
    with start_daemon("--max-memory", "8M").connect() as client, memfd(size=5 * MIB) as mapped:
        buffer = client.attach(mapped)
        with refused("too_large", "--max-memory"):
            client.put("a", matrix | {"buffer": buffer})
        client.call("detach", {"buffer": buffer})
        with memfd(size=5 * MIB, seals=0) as unmapped:
            assert client.put("a", matrix | {"buffer": client.attach(unmapped)})["bytes"] == 5 * MIB


def test_dropped_replaced_and_abandoned_matrices_leave_nothing_behind(start_daemon):
    daemon = start_daemon("--max-memory", "128M")
    with daemon.connect() as client:
        client.call("info")
        before = daemon.descriptor_count()
        for _ in range(3):
            client.put("a", filled(1, 20))
        for _ in range(3):
            with daemon.connect() as vanishing:
                vanishing.send(request(1, "put", {"name": "b", "matrix": {"name": "a"}}) + request(2, "info"))
                vanishing.receive()

        def is_clean():
            drop_all(client)
            return daemon.descriptor_count() == before and daemon.mapped_memfds() == []

        eventually(is_clean)
        assert client.put("a", filled(1, 60))["bytes"] == 60 * MIB


@needs_root
def test_names_are_private_but_for_root(start_daemon):
    daemon = start_daemon()
    with connect_as(daemon, ALICE) as other, daemon.connect() as root:
        root.put("both", SMALL)
        root.put("root's", SMALL)
        entry = other.put("both", {"values": [[1]]})
        assert (row_sums(root, "both"), row_sums(other, "both")) == ([6, 15], [1])
        assert names(other) == names(other, uid=ALICE) == ["both"]
        with refused("not_found"):
            row_sums(other, "root's")
        for method, params in [("list", {}), ("drop", {"name": "both"})]:
            with refused("bad_request", "only root"):
                other.call(method, {**params, "uid": 0})
        assert root.call("list", {"uid": ALICE}) == [{**entry, "uid": ALICE}]
        root.call("drop", {"name": "both", "uid": ALICE})
        assert (names(other), names(root)) == ([], ["both", "root's"])


@per_axis
def test_a_matrix_far_larger_than_the_cache_is_reduced_on_the_gpu(small_cache_client, rng, per):
    array = rng.integers(-(2**20), 2**20, (4001, 3001), np.int32)
    expected = array.sum(1 if per == "row" else 0, np.int64).astype(np.float64)
    assert not small_cache_client.put("a", inline(array.astype(np.float64)))["on_gpu"]
    response = small_cache_client.reduce({"name": "a"}, per, device="gpu")
    assert response["device"] == "gpu"
    oracle.assert_same_bits(results(response), expected)


def test_the_least_recently_used_copy_makes_way(small_cache_client):
    client = small_cache_client
    assert client.call("info")["limits"]["gpu_memory"] == 10 * MIB
    assert client.put("a", filled(1, 4))["on_gpu"] and client.put("b", filled(2, 4))["on_gpu"]
    assert row_sums(client, "a", device="gpu") == [MIB] * 4
    client.put("c", filled(3, 4))
    assert {entry["name"]: entry["on_gpu"] for entry in client.call("list")} == {"a": True, "b": False, "c": True}
    for value, name in enumerate("abc", 1):
        assert row_sums(client, name, device="gpu") == [value * MIB] * 4
    assert 0 < client.call("info")["gpu"]["cached"] <= 10 * MIB
