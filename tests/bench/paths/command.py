"""Times the data paths from a client of rcsd, each beside its reference, and checks the results.

It starts its own daemons, and writes paths.csv and paths.md.
The exit status is 1 if one of our results is wrong or missing; a missed target or a failing peer does not change it.
"""

import argparse
import re
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import support.daemon
from case_auto import auto
from case_host import cores, plain, shared, upload
from case_load import clients, idle, latency
from case_socket import inline, tiny
from case_stored import cli, stored
from cpu_side import processor_name
from figures import FiguresWriter
from rig import LeftOutError, Rig
from tables import details, summary

# The cases on f32 come first and together, so that the data is made once.
CASES: dict[str, Callable[[Rig], None]] = {
    case.__name__: case
    for case in (shared, upload, inline, tiny, latency, cli, clients, idle, plain, auto, stored, cores)
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python3 tests/bench/paths", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)} (default: all that can run)")
    add("--build", type=Path, default=support.daemon.REPOSITORY / "build", help="the build folder")
    add("--out", type=Path, help="the folder for the results (default: bench in the build folder)")
    add("--filter", type=re.compile, default="", metavar="REGEX", help='of cells, as in "auto shared, 1 .* column"')
    add("--mib", type=int, default=1024, help="the largest matrix; some cases use a quarter of it (default: 1024)")
    add("--effort", type=float, default=1, help="scales the time spent on each figure (default: 1)")
    add("--patience", type=float, default=120, metavar="SECONDS", help="for each case (default: 120)")
    add("--no-gpu", action="store_true", help="start every daemon with --device cpu")
    add("--quiet", action="store_true", help="show progress only for cases, and for cells with a problem")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    if options.mib < 1 or options.effort <= 0:
        parser.error("--mib and --effort must be above 0")
    options.cases = [case for case in CASES if case in (options.cases or CASES)]
    options.build = options.build.resolve()
    options.out = options.out or options.build / "bench"
    return options


def run_case(rig: Rig, case: str, left_out: dict[str, str]) -> None:
    rig.say(f"--- {case}")
    watchdog = threading.Timer(rig.options.patience, rig.interrupt)
    watchdog.daemon = True
    watchdog.start()
    with rig.noting_failure(case):
        try:
            CASES[case](rig)
        except LeftOutError as reason:
            left_out[case] = str(reason)
    watchdog.cancel()


def machine_name(rig: Rig) -> str:
    gpu = next((service.gpu for service in rig.services.values() if service.gpu), "no GPU")
    return f"{processor_name()}, {rig.engine.threads} threads, {rig.engine.simd}, {gpu}"


def main() -> int:
    options = parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    support.daemon.BIN = options.build / "bin"
    left_out: dict[str, str] = {}
    with (options.out / "paths.csv").open("w", newline="") as file, closing(Rig(options, FiguresWriter(file))) as rig:
        for done, case in enumerate(options.cases, 1):
            run_case(rig, case, left_out)
            ending = summary(rig.figures, options.cases[:done], left_out)
            paragraphs = [f"# Data paths ({machine_name(rig)})", *details(rig.figures), *ending]
            (options.out / "paths.md").write_text("\n\n".join(paragraphs) + "\n")
    rig.say("--- done")
    print("\n\n".join(summary(rig.figures, options.cases, left_out)), flush=True)
    return 0 if all(figures.is_sound for figures in rig.figures) else 1
