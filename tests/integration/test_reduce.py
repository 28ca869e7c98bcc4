"""Results from the real daemon, on each device, bit for bit."""

import math
from fractions import Fraction

import numpy as np
import pytest
from support import oracle
from support.matrices import RECIPES, STORAGE, generate, inline, random_bits, results
from support.rpc import RpcError, request

F32_MAX = float(np.finfo(np.float32).max)
F64_MAX = float(np.finfo(np.float64).max)
GPU_KERNELS = {"warp-per-row", "block-per-row", "blocks-per-row", "thread-per-column", "block-per-column", "strided"}
SHAPES = [(0, 0), (0, 3), (3, 0), (1, 1), (1, 257), (257, 1), (2, 3), (33, 31), (65, 129), (3, 5003), (301, 7)]

per_axis = pytest.mark.parametrize("per", ["row", "column"])


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (1 + Fraction(1, 2**24), "f32", 1),
        (1 + Fraction(3, 2**24), "f32", 1 + 2**-22),
        (1 + Fraction(1, 2**24) + Fraction(1, 2**60), "f32", 1 + 2**-23),
        (Fraction(3, 2**150), "f32", 2**-148),
        (Fraction(2**128 - 2**103 - 1), "f32", F32_MAX),
        (-Fraction(2**128 - 2**103), "f32", -math.inf),
        (Fraction(1, 3), "f64", 1 / 3),
    ],
)
def test_the_oracle_rounds_to_nearest_even(value, dtype, expected):
    assert oracle.round_once(value, dtype) == expected


@per_axis
@pytest.mark.parametrize("dtype", ["f32", "f64"])
@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.bulk
def test_sums_are_rounded_once(device_client, device, rng, recipe, dtype, per):
    for shape in SHAPES:
        oracle.check(device_client, generate(recipe, rng, shape, dtype, per), per, device=device)


@per_axis
@pytest.mark.parametrize(("recipe", "dtype"), [("normal", "f32"), ("cancelling", "f64")])
@pytest.mark.bulk
def test_sums_of_matrices_that_take_many_pieces(device_client, device, rng, recipe, dtype, per):
    for results_by_elements in [(2, 600_001), (701, 1003)]:
        shape = results_by_elements if per == "row" else results_by_elements[::-1]
        response = oracle.check(device_client, generate(recipe, rng, shape, dtype, per), per, device=device)
        assert device == "cpu" or response["kernel"] in GPU_KERNELS


@per_axis
@pytest.mark.parametrize("dtype", STORAGE)
def test_every_type_has_every_operation(device_client, device, rng, dtype, per):
    array = random_bits(rng, (19, 23), dtype)
    if dtype in ("i64", "u64"):
        array = array // 32
    for skip_nan in (False, True):
        for op in ("sum", "mean", "min", "max", "count"):
            oracle.check(device_client, array, per, device=device, dtype=dtype, op=op, skip_nan=skip_nan)
    for op in ("sum", "mean"):
        for result in ("f32", "f64"):
            oracle.check(device_client, array, per, device=device, dtype=dtype, op=op, result=result)


@per_axis
@pytest.mark.parametrize("strides", [(1, 37), (50, 1), (1, 40), (90, 2), (3, 200), (41, 38)])
def test_strides_and_windows_select_the_elements(device_client, device, rng, strides, per):
    elements = generate("wide", rng, (1, 36 * strides[0] + 40 * strides[1] + 1), "f32", "row")
    array = np.lib.stride_tricks.as_strided(elements, (37, 41), [4 * stride for stride in strides])
    matrix = {**inline(elements), "shape": [37, 41], "strides": strides}
    for rows, columns in [((0, 37), (0, 41)), ((3, 20), (5, 41)), ((36, 37), (1, 2)), ((4, 4), (0, 9))]:
        response = device_client.reduce(matrix, per, device=device, rows=rows, columns=columns)
        oracle.assert_same_bits(results(response), oracle.reduce(array[slice(*rows), slice(*columns)], per))


def test_data_may_lie_at_any_alignment(device_client, device, rng):
    array = generate("normal", rng, (70, 90), "f64", "row")
    expected = oracle.reduce(array, "row")
    for padding in range(16):
        params = {"x" * padding: None, "per": "row", "device": device, "matrix": inline(array)}
        oracle.assert_same_bits(results(device_client.call("reduce", params)), expected)


@per_axis
@pytest.mark.parametrize(
    ("dtype", "line", "options", "expected"),
    [
        ("f64", [1e30, 1, -1e30], {}, 1),
        ("f64", [1e40, 1, -1e40], {}, 1),
        ("f64", [1e40, *[0] * 63, 1, *[0] * 63, -1e40], {}, 1),
        ("f32", [1, 2**-24, 2**-60], {}, 1 + 2**-23),
        ("f64", [F64_MAX, F64_MAX, -F64_MAX], {}, F64_MAX),
        ("f32", [3e38] * 3, {"op": "mean"}, 3e38),
        ("f32", [3e38] * 3, {}, math.inf),
        ("f16", [1] * 3000, {}, 3000),
        ("f64", [math.inf, 10], {}, math.inf),
        ("f64", [math.inf, 10], {"op": "mean"}, math.inf),
        ("f64", [math.inf, -math.inf], {}, math.nan),
        ("f64", [math.nan] * 2, {"skip_nan": True}, 0),
        ("f64", [math.nan] * 2, {"skip_nan": True, "op": "mean"}, math.nan),
        ("f64", [math.nan] * 2, {"skip_nan": True, "op": "count"}, 0),
        ("f32", [-0.0, -0.0], {}, 0.0),
        ("f32", [0.0, -0.0], {"op": "min"}, -0.0),
        ("i64", [2**62, 2**62, -(2**62)], {}, 2**62),
    ],
)
def test_known_traps(device_client, device, dtype, line, options, expected, per):
    row = np.array([line], STORAGE[dtype])
    actual = results(device_client.reduce(inline(row if per == "row" else row.T), per, device=device, **options))
    oracle.assert_same_bits(actual, np.array([expected], actual.dtype))


@pytest.mark.parametrize(
    ("shape", "op", "expected"), [((20_000_000, 2), "sum", [20_000_000] * 2), ((2**25, 1), "mean", [1])]
)
@pytest.mark.bulk
def test_long_columns_of_ones_count_past_2_to_the_24(device_client, device, shape, op, expected):
    response = device_client.reduce(inline(np.ones(shape, np.float32)), "column", op=op, device=device)
    assert results(response).tolist() == expected


def test_a_matrix_without_rows(device_client, device):
    matrix = inline(np.zeros((0, 2), np.float32))
    assert results(device_client.reduce(matrix, "row", op="min", device=device)).tolist() == []
    assert results(device_client.reduce(matrix, "column", device=device)).tolist() == [0, 0]


def test_results_that_could_never_be_sent_are_refused(device_client, device):
    matrix = {"dtype": "f32", "shape": [2**40, 0], "data": b""}
    with pytest.raises(RpcError, match=r"^too_large: "):
        device_client.reduce(matrix, "row", device=device)
    assert device_client.reduce(matrix, "column", device=device)["length"] == 0


@per_axis
def test_overflow_is_counted_in_the_whole_matrix(device_client, device, per):
    array = np.ones((6000, 2), np.int64)
    array[[1, 4321, 5000]] = 2**62
    window = {f"{per}s": [2, 6000]}
    with pytest.raises(RpcError, match=rf"^overflow: .*{per} 4321 "):
        device_client.reduce(inline(array if per == "row" else array.T), per, device=device, **window)


def test_pipelined_requests_each_get_their_own_answer(device_client, device, rng):
    arrays = [generate("normal", rng, (3, int(columns)), "f32", "row") for columns in rng.integers(1, 9000, 60)]
    for index, array in enumerate(arrays):
        device_client.send(request(index, "reduce", {"per": "row", "device": device, "matrix": inline(array)}))
    answers = {index: result for index, _, result in (device_client.receive() for _ in arrays)}
    for index, array in enumerate(arrays):
        oracle.assert_same_bits(results(answers[index]), oracle.reduce(array, "row"))


@pytest.mark.parametrize(
    ("values", "options", "dtype", "expected"),
    [
        ([[1, 2], [3, -4]], {}, "i64", [3, -1]),
        ([[2**53 + 1, 2]], {}, "i64", [2**53 + 3]),
        ([[1, 2.0]], {}, "f64", [3.0]),
        ([[2**63, -1]], {}, "f64", [2.0**63]),
        ([[1, None]], {}, "f64", [math.nan]),
        ([[1, None]], {"skip_nan": True}, "f64", [1.0]),
        ([[1, 2]], {"op": "mean", "result": "f32"}, "f32", [1.5]),
        ([[1.5, None]], {"op": "count"}, "i64", [1]),
        ([[], []], {}, "i64", [0, 0]),
        ([], {}, "i64", []),
    ],
)
def test_values_get_values_back(device_client, device, values, options, dtype, expected):
    response = device_client.reduce({"values": values}, "row", device=device, **options)
    assert (response["dtype"], response["length"]) == (dtype, len(expected))
    assert repr(response["values"]) == repr(expected)
    assert "data" not in response


def test_many_values(device_client, device):
    values = [[index, 0.5, -1] for index in range(50_000)]
    response = device_client.reduce({"values": values}, "row", device=device)
    assert response["values"] == [index - 0.5 for index in range(50_000)]
