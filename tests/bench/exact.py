"""Checks a sample of results against Python's big integers."""

import random
from fractions import Fraction

import numpy as np
from cells import DTYPES, Cell

MOST_SAMPLES = 16
# So many halves of significands add up exactly in a double.
CHUNK = 1 << 16
HALF_BITS = 27
LEAST_EXPONENT = -1074


class WrongResultError(Exception):
    pass


def elements_of(cell: Cell, buffer: np.ndarray, index: int) -> np.ndarray:
    (_, length), (step, stride), offset = cell.by_result
    dtype = np.dtype("uint16" if cell.dtype == "bf16" else DTYPES[cell.dtype].name)
    elements = np.ndarray(length, dtype, buffer, (offset + index * step) * dtype.itemsize, (stride * dtype.itemsize,))
    return (elements.astype(np.uint32) << 16).view(np.float32) if cell.dtype == "bf16" else elements


def float_sum(elements: np.ndarray) -> Fraction:
    total = 0
    for start in range(0, len(elements), CHUNK):
        fractions, exponents = np.frexp(elements[start : start + CHUNK].astype(np.float64))
        low, high = np.modf(fractions * 2**HALF_BITS)
        for halves, shift in ((high, HALF_BITS), (low * 2**HALF_BITS, 0)):
            bins = np.bincount(exponents - LEAST_EXPONENT, halves)
            total += sum(int(bins[place]) << (place + shift) for place in np.flatnonzero(bins).tolist())
    return Fraction(total, 2 ** (2 * HALF_BITS - LEAST_EXPONENT))


def integer_sum(elements: np.ndarray) -> int:
    if elements.itemsize < 8:
        return int(elements.sum(dtype=np.int64))
    return (int((elements >> 32).sum()) << 32) + int((elements & 0xFFFFFFFF).sum())


def round_once(value: Fraction, dtype: str) -> float:
    """To nearest, ties to even. The value is within the type's range."""
    limits = np.finfo(dtype)
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    if abs(value) < Fraction(2) ** exponent:
        exponent -= 1
    unit = Fraction(2) ** (max(exponent, int(limits.minexp)) - int(limits.nmant))
    return float(round(value / unit) * unit)


def right_result(cell: Cell, elements: np.ndarray) -> float | int:
    if not cell.is_float:
        return integer_sum(elements)
    numbers = elements[~np.isnan(elements)] if cell.data == "nan" else elements
    if cell.op == "count":
        return len(numbers)
    if len(numbers) < len(elements) and not cell.skip_nan:
        return float("nan")
    if cell.op in ("min", "max"):
        return float(getattr(numbers, cell.op)())
    return round_once(float_sum(numbers) / (len(numbers) if cell.op == "mean" else 1), DTYPES[cell.result].name)


def check_sample(cell: Cell, buffer: np.ndarray, results: np.ndarray, count: int) -> None:
    """Checks the last result, the first, and others at random, up to `count`. Both arrays are of bytes."""
    total = cell.by_result.shape[0]
    chance = random.Random(str(cell))
    indices = [total - 1, 0] + [chance.randrange(total) for _ in range(MOST_SAMPLES - 2)]
    typed = results[: cell.result_bytes].view(DTYPES[cell.result].name)
    for index in dict.fromkeys(indices[:count]):
        right = typed.dtype.type(right_result(cell, elements_of(cell, buffer, index)))
        if typed[index].tobytes() != right.tobytes():
            raise WrongResultError(f"result {index} is {typed[index]!r}, not {right!r}")
