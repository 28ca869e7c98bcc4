"""Inline requests, beside the same bytes sent to a process that only reads them."""

from figures import KIB, size_name, sized_cell
from rig import Rig
from suites import MIB
from wire import InlineSum, bare_exchange

SMALL_BUFFER_BYTES = MIB // 4


def inline(rig: Rig) -> None:
    """The "stream" reads into a buffer that stays in its cache. The "kept stream" holds the whole matrix, as we do."""
    service, size = rig.service(), rig.size // 4
    data = rig.sample.load("f32", size).private[:size]
    with (
        service.stream() as stream,
        bare_exchange(rig.library, rig.build, data, SMALL_BUFFER_BYTES, 1) as bare,
        bare_exchange(rig.library, rig.build, data, size, 1) as kept,
    ):
        for cell in rig.chosen([sized_cell("inline", size_name(size), size, None, per) for per in ("row", "column")]):
            with rig.measuring(cell) as figures:
                ours = InlineSum(rig.library, stream, cell, data)
                figures.seconds |= rig.turns({"rcs": ours, "stream": bare, "kept stream": kept}).run(0.5 * rig.effort)
                rig.check(figures, {"rcs": ours})


def tiny(rig: Rig) -> None:
    """The method "rcs" goes through the library, and "raw" does not. The echo is only as long as our results."""
    service, size = rig.service(), 4 * KIB
    data = rig.sample.load("f32", size).shared[:size].copy()
    for cell in rig.chosen([sized_cell("tiny", size_name(size), size, None, per) for per in ("row", "column")]):
        with (
            rig.measuring(cell) as figures,
            service.stream() as stream,
            bare_exchange(rig.library, rig.build, data, size, cell.result_bytes) as echo,
        ):
            sums = {"rcs": service.sum(cell, data), "raw": InlineSum(rig.library, stream, cell, data)}
            figures.seconds |= rig.turns(sums | {"echo": echo}).run(0.2 * rig.effort)
            rig.check(figures, sums)
