"""Soaks the rcsd in $RCS_BIN (default: build/bin) with mixed clients, on every device that it finds.

It checks every answer, kills clients at random, and fails unless what the daemon holds stays flat and is given back.
Further arguments go to rcsd.
"""

import argparse
import json
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from soak.run import soak
from support.daemon import Daemon


def print_figures(figures):
    moments = figures["gauges"]
    print(f"{'':18}" + "".join(f"{moment:>14}" for moment in moments))
    for name in moments["start"]:
        print(f"{name:18}" + "".join(f"{values[name]:14,}" for values in moments.values()))
    print("At rest: start, warm, end. Medians under load: early, late.")
    for topic, counts in ({"clients": figures["clients"]} | figures["daemon"]).items():
        print(f"{topic}: " + ", ".join(f"{name} {count:,}" for name, count in counts.items()))


def main():
    parser = argparse.ArgumentParser(prog="tests/soak", description=__doc__, allow_abbrev=False)
    parser.add_argument("--clients", type=int, default=256)
    parser.add_argument("--requests", type=int, default=1_000_000, help="after a warm-up of a tenth as many")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, help="a JSON file for the figures and every sample")
    options, rest = parser.parse_known_args()
    if options.clients < 8 or options.requests < 10:
        parser.error("it takes at least 8 clients and 10 requests")
    start = time.monotonic()
    with Daemon(*rest) as daemon:
        figures = soak(daemon, options.clients, options.requests, options.seed)
    print_figures(figures)
    if options.out:
        options.out.write_text(json.dumps(figures, indent=1))
    if figures["faults"]:
        sys.exit(f"Failed: {figures['faults']}")
    print(f"Passed in {time.monotonic() - start:.0f} s.")


main()
