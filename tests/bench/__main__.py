"""Times our kernels, the read ceiling and the installed peers in one run, and checks our results.

It writes bench.csv, bench.md and bench.png. A speed is the bytes of the elements and of the results over the time.
The exit status is 1 if one of our results is wrong or missing; a missed target or a failing peer does not change it.
"""

import argparse
import re
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from cells import Cell
from measure import Measurer, Side
from records import PEERS, Record, RecordWriter, read_records
from report import progress_line, summary
from suites import MIB, SUITES, cells_of

DEVICES = ("gpu", "cpu")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python3 tests/bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join([*DEVICES, *SUITES])} (default: all that can run)")
    add("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build", help="the build folder")
    add("--out", type=Path, help="the folder for the results (default: bench in the build folder)")
    add("--filter", type=re.compile, default="", metavar="REGEX", help='of cells, as in "grid u8 3x357913941 row"')
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="only these, if they are installed")
    add("--no-peers", action="store_const", const=(), dest="peers")
    add("--no-check", action="store_false", dest="check", help="do not check results")
    add("--mib", type=int, help="the size of the matrices (default: 1024 on the GPU, 256 on the CPU)")
    add("--perturb", type=int, metavar="SEED", help="move each shape to one nearby")
    add("--quiet", action="store_true", help="show progress only for cells with a problem")
    add("--from-csv", type=Path, metavar="CSV", help="measure nothing; summarize and plot an earlier run")
    options = parser.parse_args()
    if unknown := set(options.suites) - {*DEVICES, *SUITES}:
        parser.error(f"no such suite: {', '.join(unknown)}")
    options.out = options.out or (options.from_csv.parent if options.from_csv else options.build / "bench")
    return options


def chosen_cells(options: argparse.Namespace, device: str) -> list[Cell]:
    wanted = set(options.suites or DEVICES)
    names = [name for name, suite in SUITES.items() if suite.device == device and wanted & {name, device}]
    cells = (cell for name in names for cell in cells_of(name, options.mib and options.mib * MIB, options.perturb))
    return [cell for cell in cells if options.filter.search(str(cell))]


def open_side(device: str, options: argparse.Namespace, cells: list[Cell]) -> Side | None:
    try:
        if device == "gpu":
            from gpu_side import GpuSide

            return GpuSide(options.build, cells)
        from cpu_side import CpuSide

        return CpuSide(options.build, cells)
    except (ImportError, OSError, RuntimeError) as error:
        if options.suites:
            sys.exit(f"The {device} suites cannot run: {error}")
        print(f"Leaving out the {device} suites: {error}", file=sys.stderr)
        return None


def measure_device(device: str, options: argparse.Namespace) -> Iterator[Record]:
    cells = chosen_cells(options, device)
    if not cells or not (side := open_side(device, options, cells)):
        return
    peers = {peer for peer in options.peers if find_spec("torch" if peer == "gemv" else peer)}
    measurer = Measurer(side, peers, options.check)
    start = time.monotonic()
    with closing(side):
        for done, cell in enumerate(cells, 1):
            record = measurer.measure(cell)
            if record.problems or not options.quiet:
                print(
                    f"{done:3}/{len(cells)} {time.monotonic() - start:3.0f}s {progress_line(record)}", file=sys.stderr
                )
            yield record


def measure_all(options: argparse.Namespace, path: Path) -> None:
    with path.open("w", newline="") as file:
        writer = RecordWriter(file)
        for device in DEVICES:
            for record in measure_device(device, options):
                writer.write(record)


def main() -> int:
    options = parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    path = options.from_csv or options.out / "bench.csv"
    if not options.from_csv:
        measure_all(options, path)
    if not (records := read_records(path)):
        sys.exit("No cell was measured.")

    text = summary(records)
    (options.out / "bench.md").write_text(text)
    print(text, end="", flush=True)
    if find_spec("matplotlib"):
        from plot import draw

        draw(records, options.out / "bench.png")
    else:
        print("There is no plot, since matplotlib is not installed.", file=sys.stderr)
    return 0 if all(record.is_sound for record in records) else 1


if __name__ == "__main__":
    sys.exit(main())
