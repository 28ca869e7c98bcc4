"""Makes each kind of data on the device."""

import torch
from cells import DTYPES, Cell, View

# Sums of up to 2^28 such integers fit 64 bits.
I64_LIMIT = 1 << 35
# The magnitudes of "open" data span twice this many powers of two, far more than any fast pass keeps.
OPEN_SPREAD = {"f32": 60, "f64": 300}


def flat_elements(buffer: torch.Tensor, cell: Cell) -> torch.Tensor:
    return buffer[: cell.buffer_bytes].view(getattr(torch, DTYPES[cell.dtype].name))


def tensor_of(buffer: torch.Tensor, cell: Cell, view: View) -> torch.Tensor:
    return flat_elements(buffer, cell).as_strided(view.shape, view.strides, view.offset)


def contents_key(cell: Cell) -> object:
    """Cells with equal keys can share their data."""
    return cell.dtype, cell.data, cell.by_result if cell.data in ("centred", "open") else None


def replace_some(elements: torch.Tensor, share: float, value: float) -> None:
    elements.masked_fill_(torch.rand_like(elements, dtype=torch.float32) < share, value)


def cancel_all_but_a_speck(elements: torch.Tensor, rows: torch.Tensor, spread: int) -> None:
    elements.mul_(torch.empty_like(elements).uniform_(-spread, spread).exp2_())
    half = (rows.shape[1] - 1) // 2
    rows[:, half : 2 * half] = -rows[:, :half]
    rows[:, 2 * half :] = 2.0**-spread


def fill(buffer: torch.Tensor, cell: Cell) -> None:
    elements, rows = flat_elements(buffer, cell), tensor_of(buffer, cell, cell.by_result)
    if cell.is_float:
        elements.normal_()
    elif cell.dtype == "i64":
        elements.random_(-I64_LIMIT, I64_LIMIT)
    else:
        buffer[: cell.buffer_bytes].random_(0, 256)

    if cell.data == "lognormal":
        elements.exp_()
    elif cell.data == "centred":
        rows.sub_(rows.mean(dim=1, keepdim=True))
    elif cell.data == "sparse":
        replace_some(elements, 0.9, 0)
    elif cell.data == "nan":
        replace_some(elements, 0.01, float("nan"))
    elif cell.data == "open":
        cancel_all_but_a_speck(elements, rows, OPEN_SPREAD[cell.dtype])
