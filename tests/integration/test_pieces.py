"""Sums in pieces: terms, integer results and divisors."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from support import oracle
from support.files import memfd, regular_file
from support.matrices import generate, in_buffer, inline, random_bits, results
from support.rpc import refused

F64_MAX = float(np.finfo(np.float64).max)
# Its sum needs as many terms as it has elements.
SCATTERED = [2.0**exponent for exponent in range(-1000, 1001, 100)]


def terms_of(client, matrix, per, **params):
    response = client.reduce(matrix, per, result="terms", **params)
    assert response["dtype"] == "f64" and 1 <= response["terms"] <= 40
    return np.frombuffer(response["data"], "<f8").reshape(response["length"], response["terms"])


def terms_in_pieces(client, array, cuts, **params):
    """The terms of each row, from pieces that end at the columns `cuts`, side by side."""
    edges = itertools.pairwise([0, *cuts, array.shape[1]])
    return np.hstack([terms_of(client, inline(array), "row", columns=edge, **params) for edge in edges])


@pytest.mark.parametrize("dtype", ["f32", "f64"])
@pytest.mark.parametrize("recipe", ["normal", "wide", "cancelling", "ties", "subnormal", "special"])
def test_pieces_recombine_to_the_whole_for_any_cut(device_client, device, rng, recipe, dtype):
    array = generate(recipe, rng, (9, 12), dtype, "row")
    for cuts in [[cut] for cut in range(13)] + [range(1, 12)]:
        terms = inline(terms_in_pieces(device_client, array, cuts, device=device))
        for op, divisor in [("sum", None), ("mean", 12)]:
            response = device_client.reduce(terms, "row", result=dtype, divisor=divisor, device=device)
            oracle.assert_same_bits(results(response), oracle.reduce(array, "row", op=op))


@pytest.mark.parametrize("per", ["row", "column"])
@pytest.mark.parametrize("lines", [(2, 100_001), (1001, 40)])
def test_terms_add_up_to_the_true_sum_on_every_path(device_client, device, rng, lines, per):
    array = generate("wide", rng, lines if per == "row" else lines[::-1], "f32", per)
    expected = [oracle.true_sum(line) for line in (array if per == "row" else array.T).astype(np.float64)]
    device_client.put("terms", inline(array))
    matrices = [inline(array), {"name": "terms"}]
    for make in (memfd, regular_file):
        with make(array.tobytes()) as file:
            matrices.append(in_buffer(array, device_client.attach(file)))
    for matrix in matrices:
        assert [oracle.true_sum(row) for row in terms_of(device_client, matrix, per, device=device)] == expected
    device_client.call("drop", {"name": "terms"})


@pytest.mark.parametrize("dtype", ["i64", "u64"])
def test_integer_pieces_recombine(device_client, device, rng, dtype):
    array = random_bits(rng, (7, 16), dtype) // 16
    terms = inline(terms_in_pieces(device_client, array, [1, 9], device=device))
    response = device_client.reduce(terms, "row", result=dtype, device=device)
    oracle.assert_same_bits(results(response), oracle.reduce(array, "row"))


def test_a_mean_without_nans_takes_a_divisor_for_each_result(device_client, device, rng):
    array = generate("normal", rng, (5000, 4), "f32", "row")
    array[rng.random(array.shape) < 0.5] = np.nan
    terms = inline(terms_in_pieces(device_client, array, [2], skip_nan=True, device=device))
    counts = device_client.reduce(inline(array), "row", op="count", device=device)
    expected = oracle.reduce(array, "row", op="mean", skip_nan=True)
    for op, divisor in [("sum", counts["data"]), ("mean", results(counts).tolist())]:
        response = device_client.reduce(terms, "row", op=op, result="f32", divisor=divisor, device=device)
        oracle.assert_same_bits(results(response), expected)


@pytest.mark.parametrize("divisor", [1, 3, 2**53 + 1, 2**64 - 1])
def test_a_divisor_comes_before_the_rounding(device_client, device, divisor):
    response = device_client.reduce(
        {"values": [[2**62, 2**62, 1]]}, "row", result="f64", divisor=divisor, device=device
    )
    assert response["values"] == [oracle.round_once(Fraction(2**63 + 1, divisor), "f64")]


def test_a_sum_that_is_not_finite_is_the_first_term(device_client, device):
    array = np.array([[1, math.nan], [math.inf, -math.inf], [-math.inf, 1], [1, 2**-80]])
    terms = terms_of(device_client, inline(array), "row", device=device)
    oracle.assert_same_bits(terms[:3, 0].copy(), np.array([math.nan, math.nan, -math.inf]))
    assert not terms[:3, 1:].any()


def test_values_get_rows_of_terms(device_client, device):
    response = device_client.reduce({"values": [SCATTERED] * 300}, "row", result="terms", device=device)
    assert {len(row) for row in response["values"]} == {response["terms"]} and len(response["values"]) == 300
    assert sum(map(Fraction, response["values"][-1])) == sum(map(Fraction, SCATTERED))


def test_values_get_unsigned_sums(client):
    assert client.reduce({"values": [[2**63 - 1, 2**63 - 1]]}, "row", result="u64")["values"] == [2**64 - 2]


@pytest.mark.parametrize(
    ("line", "result", "code"),
    [
        ([0.5, 1], "i64", "bad_request"),
        ([math.nan, 1], "u64", "bad_request"),
        ([2.0**63, 0], "i64", "overflow"),
        ([-1, 0], "u64", "overflow"),
        ([F64_MAX, F64_MAX], "terms", "overflow"),
    ],
)
def test_a_sum_that_its_result_cannot_hold_is_named(device_client, device, line, result, code):
    array = np.array([line, [0.5, 0.5], line], np.float64)
    with refused(code, "column 2 "):
        device_client.reduce(inline(array.T), "column", columns=[1, 3], result=result, device=device)


def test_max_request_bounds_the_terms_that_there_are(start_daemon):
    plain, scattered = np.ones((100, 21)), np.array([SCATTERED] * 100)
    with start_daemon("--max-request", "4K").connect() as client, memfd(plain.tobytes() + scattered.tobytes()) as file:
        buffer = client.attach(file)
        assert (terms_of(client, in_buffer(plain, buffer), "row").sum(axis=1) == 21).all()
        with refused("too_large", "--max-request"):
            terms_of(client, in_buffer(scattered, buffer, plain.nbytes), "row")
