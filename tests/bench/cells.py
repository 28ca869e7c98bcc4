"""A cell is one reduction of one matrix: a line of the CSV."""

from dataclasses import dataclass
from typing import NamedTuple


class Dtype(NamedTuple):
    code: int  # in enum dtype
    size: int
    name: str  # in NumPy and PyTorch
    sum: str


DTYPES = {
    "f16": Dtype(0, 2, "float16", "f32"),
    "bf16": Dtype(1, 2, "bfloat16", "f32"),
    "f32": Dtype(2, 4, "float32", "f32"),
    "f64": Dtype(3, 8, "float64", "f64"),
    "i8": Dtype(4, 1, "int8", "i64"),
    "i32": Dtype(6, 4, "int32", "i64"),
    "i64": Dtype(7, 8, "int64", "i64"),
    "u8": Dtype(8, 1, "uint8", "u64"),
    "u64": Dtype(11, 8, "uint64", "u64"),
}


class View(NamedTuple):
    """A matrix in a flat buffer, in elements."""

    shape: tuple[int, int]
    strides: tuple[int, int]
    offset: int


@dataclass(frozen=True)
class Cell:
    suite: str
    group: str  # the cells of a suite that share a geometric mean
    size: int  # the bytes that the shape was derived from
    dtype: str
    rows: int
    columns: int
    per: str
    op: str = "sum"
    layout: str = "row-major"
    data: str = "normal"
    skip_nan: bool = False

    def __str__(self) -> str:
        return f"{self.suite} {self.group} {self.rows}x{self.columns} {self.per}"

    @property
    def is_float(self) -> bool:
        return "f" in self.dtype

    @property
    def result(self) -> str:
        """Only floats are averaged here, so a mean has the type of a sum."""
        return {"min": self.dtype, "max": self.dtype, "count": "i64"}.get(self.op, DTYPES[self.dtype].sum)

    @property
    def axis(self) -> int:
        return 1 if self.per == "row" else 0

    @property
    def matrix(self) -> View:
        shape = (self.rows, self.columns)
        if self.layout == "column-major":
            return View(shape, (1, self.rows), 0)
        if self.layout == "window":
            return View(shape, ((self.columns + 1) | 1, 1), 1)
        return View(shape, (self.columns, 1), 0)

    @property
    def by_result(self) -> View:
        """The matrix, turned so that each row gives a result."""
        view = self.matrix
        return view if self.per == "row" else View(view.shape[::-1], view.strides[::-1], view.offset)

    @property
    def length(self) -> int:
        """The elements to a result."""
        return self.by_result.shape[1]

    @property
    def buffer_bytes(self) -> int:
        _, (row_stride, column_stride), offset = self.matrix
        last = offset + (self.rows - 1) * row_stride + (self.columns - 1) * column_stride
        return max(self.size, (last + 1) * DTYPES[self.dtype].size)

    @property
    def result_bytes(self) -> int:
        return self.by_result.shape[0] * DTYPES[self.result].size

    @property
    def bytes_moved(self) -> int:
        """The elements and the results. The gaps in a window do not count."""
        return self.rows * self.columns * DTYPES[self.dtype].size + self.result_bytes
