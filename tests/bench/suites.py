"""Which cells are measured. Shapes follow from the size of the matrix, so that it can be changed."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from cells import DTYPES, Cell

MIB = 1 << 20
FLOATS = ("f32", "f64")
GRID_TYPES = ("f32", "f64", "f16", "i32", "u8")
LEAST_EXACT_LENGTH = 1000

# One side of a shape is given, and the other is what fills the size.
SIX_SIDES = {"columns": (3, 100, 1001, 16384), "rows": (100, 3)}
EIGHTEEN_SIDES = {
    "columns": (2, 3, 4, 7, 16, 33, 100, 128, 768, 1001, 4096, 16384, 50257),
    "rows": (1001, 100, 33, 8, 3),
}


@dataclass(frozen=True)
class Group:
    name: str
    dtype: str
    settings: dict[str, Any] = field(default_factory=dict)
    sides: dict[str, tuple[int, ...]] = field(default_factory=lambda: SIX_SIDES)
    size: int | None = None


@dataclass(frozen=True)
class Suite:
    device: str
    size: int
    groups: list[Group]
    peers: tuple[str, ...] = ()
    least_length: int = 1


def for_floats(variants: dict[str, dict[str, Any]]) -> list[Group]:
    return [Group(f"{dtype} {name}", dtype, settings) for dtype in FLOATS for name, settings in variants.items()]


GRID = [Group(dtype, dtype, sides=EIGHTEEN_SIDES if dtype == "f32" else SIX_SIDES) for dtype in GRID_TYPES]
DATA = {name: {"data": name} for name in ("lognormal", "centred", "sparse", "nan")}

SUITES = {
    "grid": Suite("gpu", 1024 * MIB, GRID, ("jax", "torch", "cupy", "gemv")),
    "types": Suite("gpu", 1024 * MIB, [Group(dtype, dtype) for dtype in ("bf16", "i8", "i64")]),
    "ops": Suite("gpu", 1024 * MIB, for_floats({op: {"op": op} for op in ("mean", "min", "max", "count")})),
    "layouts": Suite("gpu", 1024 * MIB, for_floats({name: {"layout": name} for name in ("column-major", "window")})),
    "data": Suite("gpu", 1024 * MIB, for_floats(DATA | {"nan skipped": {"data": "nan", "skip_nan": True}})),
    "small": Suite("gpu", 0, [Group(f"f32 {mib} MiB", "f32", size=mib * MIB) for mib in (1, 16, 128)], ("torch",)),
    "exact": Suite("gpu", 1024 * MIB, for_floats({"normal": {}, "open": {"data": "open"}}), (), LEAST_EXACT_LENGTH),
    "cores": Suite("cpu", 256 * MIB, GRID, ("torch",)),
    "thread": Suite("cpu", 256 * MIB, GRID, ("numpy",)),
}


def shape_for(elements: int, given: str, side: int, perturb: int | None) -> tuple[int, int]:
    if perturb is not None:
        chance = random.Random(f"{perturb} {given} {side}")
        side = max(2, side + chance.choice((-1, 1)) * chance.randint(1, 1 + side // 16))
        elements = int(elements * chance.uniform(0.9, 1))
    other = max(1, elements // side)
    return (other, side) if given == "columns" else (side, other)


def cells_of(name: str, size: int | None, perturb: int | None) -> Iterator[Cell]:
    """`size` replaces the suite's own. `perturb` seeds a move of each shape to one nearby."""
    suite = SUITES[name]
    for group in suite.groups:
        group_size = group.size or size or suite.size
        elements = group_size // DTYPES[group.dtype].size
        shapes = [shape_for(elements, given, side, perturb) for given, sides in group.sides.items() for side in sides]
        for rows, columns in shapes:
            for per in ("row", "column"):
                cell = Cell(name, group.name, group_size, group.dtype, rows, columns, per, **group.settings)
                if cell.length >= suite.least_length:
                    yield cell
