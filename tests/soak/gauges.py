"""What the daemon holds, as the kernel and `stats` tell it, and how much of a rise counts as a leak."""

import contextlib
import os
import statistics
from pathlib import Path

from support.daemon import program
from support.rpc import request

MIB = 1 << 20
TOPICS = ("total", "queue", "pool")
# A sanitizer keeps freed memory back, and maps its own as it goes. AddressSanitizer reports leaks at the exit instead.
DISTORTED = ("rss", "mappings")
# In a shorter run, one large matrix can be there for a third of the time. Its memory is judged at rest only.
LEAST_REQUESTS_TO_JUDGE_MEMORY = 250_000


def is_sanitized():
    contents = Path(program("rcsd")).read_bytes()
    return b"__asan_init" in contents or b"__tsan_init" in contents


def _open_files(process):
    files = []
    for link in (process / "fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            files.append(os.readlink(link))
    return files


def read(daemon, monitor):
    process = Path(f"/proc/{daemon.process.pid}")
    # Always the same id, since the request's own bytes are among the memory that it reports.
    monitor.send(request(1, "stats"))
    stats = monitor.receive()[2]
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    files = _open_files(process)
    drivers = sum(file.startswith("/dev/nvidia") for file in files)
    return {
        "rss": int(status["VmRSS"].split()[0]) << 10,
        "descriptors": len(files) - drivers,
        "gpu.descriptors": drivers,
        "mappings": len((process / "maps").read_text().splitlines()),
        "memfds": len(daemon.mapped_memfds()),
        "threads": int(status["Threads"]),
        "gpu.cached": stats["gpu"]["cached"],
    } | {f"{topic}.{key}": value for topic in TOPICS for key, value in stats[topic].items()}


def medians(samples):
    return {name: statistics.median_low(sample[name] for sample in samples) for name in samples[0]}


def leftovers(start, now):
    """What has not come back to exactly where it was before the first client. Some things are made on first use."""
    exempt = (*DISTORTED, "threads", "gpu.descriptors")
    return {name: (start[name], now[name]) for name in start if name not in exempt and now[name] != start[name]}


def _rises(before, after, allowances):
    judged = [name for name in allowances if name not in DISTORTED or not is_sanitized()]
    return {name: (before[name], after[name]) for name in judged if after[name] > before[name] + allowances[name]}


def rises_at_rest(warm, end):
    """malloc keeps some of the most that it ever needed, and gives a thread an arena when it first asks.

    Each worker also touches its own scratch space bit by bit. With 32 threads that was 16 MB, all in the first half
    million requests, and under 1 MB in the next one and a half million.
    """
    memory = max(16, warm["threads"]) * MIB
    return _rises(warm, end, {"rss": memory, "mappings": 16, "threads": 0, "gpu.descriptors": 0})


def rises_under_load(early, late, clients, requests):
    """Medians wander with what happens to be in flight, by an amount that depends on the clients and not on time."""
    allowances = {"descriptors": 16 + clients, "mappings": 64 + clients, "threads": 0}
    if requests >= LEAST_REQUESTS_TO_JUDGE_MEMORY:
        allowances |= dict.fromkeys(("rss", "total.memory"), (128 + clients) * MIB)
    return _rises(early, late, allowances)
