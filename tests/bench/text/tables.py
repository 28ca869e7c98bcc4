"""Large CSV files whose column sums are known exactly."""

import json
import random
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

# A file is this many different rows, again and again in a new order: far more than a cache or a predictor holds.
DISTINCT_ROWS = 100_000
REGIONS = ["north", "south", "east", "west", "overseas", "online"]


def sales_row(chance):
    amounts = (chance.uniform(0, 1000), chance.uniform(-50, 50), chance.expovariate(0.01), chance.uniform(0, 20))
    return [
        chance.choice(REGIONS),
        str(chance.randrange(1, 500)),
        str(chance.randrange(1_000_000)),
        *(f"{amount:.2f}" for amount in amounts),
        f"{chance.uniform(0, 90):.3f}",
        f"{chance.random():.4f}",
    ]


def doubles_row(chance):
    return [f"s{chance.randrange(1000)}", *(repr(chance.gauss(1, 10)) for _ in range(8))]


KINDS = {
    "sales": (sales_row, "a label, 2 whole numbers and 6 short decimals a row"),
    "doubles": (doubles_row, "a label and 8 doubles of up to 17 digits a row"),
}


@dataclass
class Table:
    path: Path
    rows: int
    sums: list[Fraction]  # of every column but the first


def write(path, kind, size):
    chance = random.Random(1)
    rows = [KINDS[kind][0](chance) for _ in range(min(DISTINCT_ROWS, size // 1000 + 1))]
    sums = [sum(map(Fraction, column)) for column in list(zip(*rows, strict=True))[1:]]
    lines = [(",".join(row) + "\n").encode() for row in rows]
    rounds = 0
    with path.open("wb") as file:
        file.write(",".join(["label", *(f"c{i}" for i in range(len(sums)))]).encode() + b"\n")
        while file.tell() < size:
            chance.shuffle(lines)
            file.write(b"".join(lines))
            rounds += 1
    return {"rows": rounds * len(rows), "sums": [str(rounds * part) for part in sums]}


def provide(folder, kind, size):
    """The table of about `size` bytes in `folder`, which is written unless an earlier run left it there."""
    path = folder / f"{kind}-{size}.csv"
    answers = path.with_suffix(".json")
    if not (path.exists() and answers.exists()):
        answers.write_text(json.dumps(write(path, kind, size)))
    known = json.loads(answers.read_text())
    return Table(path, known["rows"], [Fraction(text) for text in known["sums"]])
