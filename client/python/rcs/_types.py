"""Element types, and what is computed from them."""

from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

_NUMPY_NAMES = {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "bool": "bool",
}
_PROTOCOL_NAMES = {numpy: protocol for protocol, numpy in _NUMPY_NAMES.items()}
_RESULTS = {"sum": ("f32", "f64", "i64", "u64"), "mean": ("f32", "f64")}


@cache
def name_of(dtype: np.dtype[Any]) -> str:
    """The protocol's name for a type of either byte order."""
    if dtype.name not in _PROTOCOL_NAMES:
        raise TypeError(f"rcs cannot reduce elements of type {dtype}; expected one of {', '.join(_PROTOCOL_NAMES)}")
    return _PROTOCOL_NAMES[dtype.name]


@cache
def dtype_of(name: str) -> np.dtype[Any]:
    if name != "bf16":
        return np.dtype("float64" if name == "terms" else _NUMPY_NAMES[name])
    try:
        dtype: np.dtype[Any] = np.dtype(import_module("ml_dtypes").bfloat16)
    except ImportError:
        raise TypeError("NumPy has no bfloat16 of its own; install ml_dtypes") from None
    return dtype


def is_float(name: str) -> bool:
    return "f" in name


class Operation(NamedTuple):
    """The keys of `reduce` that say what to compute, with the default result type filled in."""

    op: str
    result: str  # a type's name, or "terms"
    skip_nan: bool = False

    def in_pieces(self) -> Self:
        """What to compute of each piece of a result's elements."""
        return self._replace(op="sum", result="terms") if self.op in _RESULTS else self

    def of_pieces(self) -> Self:
        """What to compute of those, side by side. A mean also needs its divisor."""
        return self if self.op in ("min", "max") else self._replace(op="sum", skip_nan=False)

    def params(self, device: str) -> dict[str, Any]:
        params: dict[str, Any] = {"op": self.op, "skip_nan": self.skip_nan, "device": device}
        if self.op in _RESULTS:
            params["result"] = self.result
        return params


def _usual_result(op: str, element: str) -> str:
    if op in ("min", "max"):
        return element
    if op == "count":
        return "i64"
    if is_float(element):
        return "f64" if element == "f64" else "f32"
    return "f64" if op == "mean" else "u64" if element.startswith("u") else "i64"


def operation_for(op: str, element: str, dtype: DTypeLike | None, skip_nan: bool) -> Operation:
    if dtype is None:
        return Operation(op, _usual_result(op, element), skip_nan)
    result = _PROTOCOL_NAMES.get(np.dtype(dtype).name, "")
    if result not in _RESULTS[op]:
        allowed = ", ".join(_NUMPY_NAMES[name] for name in _RESULTS[op])
        raise TypeError(f"dtype is {np.dtype(dtype)}, but a {op} can be one of {allowed}")
    return Operation(op, result, skip_nan)
