"""Sums a CSV file's columns but the first with DuckDB or Polars, in any Python that has them.

    peer.py duckdb|polars THREADS [FILE]

Prints the sums and the seconds that the query took, or without a file the library's version.
"""

import importlib
import json
import os
import sys
import time


def duckdb_query(duckdb, threads):
    connection = duckdb.connect(config={"threads": threads})
    connection.execute("set enable_progress_bar = false")
    query = "select sum(columns(* exclude (label))) from read_csv(?)"
    return lambda path: connection.execute(query, [path]).fetchone()


def polars_query(polars, _threads):
    return lambda path: polars.scan_csv(path).select(polars.exclude("label").sum()).collect(engine="streaming").row(0)


def main(name, threads, path=None):
    os.environ["POLARS_MAX_THREADS"] = threads
    library = importlib.import_module(name)
    if not path:
        print(library.__version__)
        return
    query = {"duckdb": duckdb_query, "polars": polars_query}[name](library, int(threads))
    start = time.perf_counter()
    sums = query(path)
    print(json.dumps({"seconds": time.perf_counter() - start, "sums": [str(value) for value in sums]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
