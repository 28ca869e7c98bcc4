"""What rcs-cli writes for other programs: formats, labels, and files that are whole or absent."""

import csv
import io
import json
import os
import resource
import subprocess

import numpy as np
import pytest
from cli_support import ask, npy
from support import oracle
from support.daemon import environment, program
from support.rpc import PATIENCE

TABLE = "a,b\n1,0.5\n2,0.25\n"


def labelled(*labels):
    text = io.StringIO()
    csv.writer(text).writerows([("name", "n"), ("first", 1), *((label, 1) for label in labels), ("last", 1)])
    return text.getvalue()


@pytest.fixture
def written(daemon, tmp_path):
    """Runs a command with -o, and returns the file."""

    def run(name, *arguments, data):
        outcome = ask(daemon, *arguments, "-o", tmp_path / name, data=data)
        assert (outcome.status, outcome.lines) == (0, []), outcome.stderr
        return tmp_path / name

    return run


@pytest.mark.parametrize(
    ("layout", "columns", "rows"),
    [
        ("tsv", "a\t3\nb\t0.75\n", "1.5\n2.25\n"),
        ("csv", "a,3\nb,0.75\n", "1.5\n2.25\n"),
        ("json", '[{"label": "a", "value": 3},\n {"label": "b", "value": 0.75}]\n', "[1.5,\n 2.25]\n"),
    ],
)
def test_ending_and_format_write_the_same(daemon, written, layout, columns, rows):
    for per, expected in (("col", columns), ("row", rows)):
        assert ask(daemon, per, "--format", layout, data=TABLE).results() == expected.splitlines()
        assert written(f"a.{layout.upper()}", per, data=TABLE).read_text() == expected
        assert written("a.txt", per, "--format", layout, data=TABLE).read_text() == expected


def test_json_stays_valid_without_results_or_finite_ones(daemon):
    assert ask(daemon, "row", "--format", "json", data=npy(np.zeros((0, 2)))).results() == ["[]"]
    lines = ask(daemon, "row", "--format", "json", data=npy([np.nan, -np.inf, 1e30])).results()
    assert json.loads("".join(lines)) == ["nan", "-inf", 1e30]


def test_json_keeps_labels_but_no_raw_control(written):
    labels = ['say "hi" \\', "two\nlines", "\x1b[2J", "\x9b1m", "Zürich 東京 🙂", "first"]
    text = written("a.json", "row", data=labelled(*labels)).read_text()
    assert [entry["label"] for entry in json.loads(text)][1:-1] == labels
    assert not {"\x1b", "\x9b"} & set(text)


def test_csv_quotes_labels_and_disarms_formulas(written):
    kept = ["a,b", 'say "hi"', "two\nlines", "a;=1", "-5"]
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", '=HYPERLINK("x","y")']
    with written("a.csv", "row", data=labelled(*kept, *formulas, "\x1b[2J")).open(newline="") as file:
        labels = [label for label, _ in csv.reader(file)]
    assert labels[1:-1] == [*kept, *(f"'{formula}" for formula in formulas), "\\x1b[2J"]


def test_tsv_has_one_line_and_one_tab_a_result(daemon):
    lines = ask(daemon, "row", data=labelled("a\tb", "c\nd", "\x1b]0;x\x07", "e\u2028f")).lines
    assert lines[1:-1] == ["a\\tb\t1", "c\\nd\t1", "\\x1b]0;x\\x07\t1", "e\\xe2\\x80\\xa8f\t1"]


@pytest.mark.parametrize(
    ("cell", "decimals", "expected"),
    [
        ("2.675", 2, "2.68"),
        ("-99.995", 2, "-100.00"),
        ("-0.004", 2, "0.00"),
        ("7", 2, "7.00"),
        ("0.5", 0, "1"),
        ("0.1", 20, "0.10000000000000000000"),
        ("1.5e-7", 7, "0.0000002"),
        ("1e-300", 30, "0." + "0" * 30),
        ("9007199254740993", 1, "9007199254740993.0"),
        ("1e30", 2, "1e+30"),
        ("inf", 2, "inf"),
    ],
)
def test_decimals_round_text_as_it_is_shown(daemon, cell, decimals, expected):
    assert ask(daemon, "col", "--decimals", str(decimals), data=f"0\n{cell}\n").lines == [expected]


def test_decimals_round_binary_results_by_their_bits_and_spare_counts(daemon):
    assert ask(daemon, "row", "--decimals", "2", data=npy([2.675, -0.001])).results() == ["2.67", "0.00"]
    assert ask(daemon, "col", "--decimals", "2", "--op", "count", data=npy([1, 2])).results() == ["2"]


@pytest.mark.parametrize("code", ["f2", "f4", "f8", "i1", "i8", "u2", "u8", "b1"])
@pytest.mark.parametrize("op", ["sum", "min"])
def test_npy_output_has_the_type_and_bits_of_the_results(written, code, op):
    array = np.random.default_rng(3).uniform(0 if code[0] in "ub" else -99, 99, (5, 3)).astype(code)
    expected = oracle.reduce(array, "row", op=op, dtype="bool" if code == "b1" else None)
    found = np.load(written("a.npy", "row", "--op", op, data=npy(array)))
    assert found.dtype == (array.dtype if op == "min" else expected.dtype)
    assert found.tobytes() == expected.tobytes()


def test_npy_output_keeps_every_f16(written):
    values = np.concatenate([np.arange(0x7C01), 0x8000 + np.arange(0x7C01), [0x7E00]]).astype("u2").view("f2")
    assert np.load(written("a.npy", "row", "--op", "max", data=npy(values))).tobytes() == values.tobytes()


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [([1, -2], "f8"), ([*range(-5000, 0), 0.5, 7], "f8"), ([-1, 2**53 + 1], "i8"), ([1, 2**64 - 1], "u8")],
)
def test_npy_output_of_text_is_f64_unless_that_would_round(written, cells, dtype):
    found = np.load(written("a.npy", "row", data="\n".join(map(str, cells))))
    assert (found.dtype, found.tolist()) == (dtype, cells)


def test_npy_output_says_when_it_has_to_round(daemon, tmp_path):
    outcome = ask(daemon, "row", "-o", tmp_path / "a.npy", data=f"{2**53 + 1}\n0.5\n")
    assert "f64 rounds 1 of them" in outcome.stderr
    assert np.load(tmp_path / "a.npy").tolist() == [2**53, 0.5]


def test_failed_run_leaves_the_folder_as_it_was(daemon, tmp_path):
    (tmp_path / "old.csv").write_text("kept")
    for name in ("old.csv", "new.npy"):
        assert "4x" in ask(daemon, "row", "-o", tmp_path / name, data="1,2\n" * 3_000_000 + "3,4x\n5,6\n").refusal()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old.csv", "kept")]


@pytest.mark.parametrize("name", ["a.csv", "a.npy"])
def test_write_that_fails_leaves_no_file(daemon, tmp_path, name):
    (tmp_path / "in.npy").write_bytes(npy(np.full(1000, 1 / 3)))
    done = subprocess.run(
        [program("rcs-cli"), "row", "--op", "max", tmp_path / "in.npy", "-o", tmp_path / name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        env=environment(RCS_SOCKET=daemon.path),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert (done.returncode, done.stderr) == (1, f"rcs-cli: cannot write {tmp_path / name}: File too large\n")
    assert os.listdir(tmp_path) == ["in.npy"]


def test_killed_run_leaves_no_file(daemon, tmp_path):
    command = [program("rcs-cli"), "row", "-o", tmp_path / "a.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment(RCS_SOCKET=daemon.path)) as process:
        process.stdin.write(b"1,2\n" * 5_000_000)
        process.stdin.flush()
        process.kill()
    assert os.listdir(tmp_path) == []


def test_output_follows_a_link_and_keeps_permissions(written, tmp_path):
    target = tmp_path / "target"
    target.touch(0o600)
    (tmp_path / "a.csv").symlink_to(target)
    assert written("a.csv", "col", data="1\n2\n").is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("3\n", 0o600)


def test_output_may_be_a_pipe(written, tmp_path):
    os.mkfifo(tmp_path / "a.csv")
    with open(os.open(tmp_path / "a.csv", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert written("a.csv", "col", data="1\n2\n").is_fifo()
        assert pipe.read() == "3\n"


def test_bad_output_path_is_refused_before_the_input_is_read(daemon, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(TABLE)
    assert "would replace the input" in ask(daemon, "col", path, "-o", path).refusal()
    assert path.read_text() == TABLE
    assert "cannot write" in ask(daemon, "col", "-o", tmp_path / "absent" / "a.csv", data=b"\0").refusal()
    assert "Is a directory" in ask(daemon, "col", "-o", tmp_path, "--format", "csv", data=b"\0").refusal()


def test_reader_that_leaves_is_no_failure(daemon):
    command = [program("rcs-cli"), "row"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=environment(RCS_SOCKET=daemon.path), **pipes) as process:
        process.stdout.close()
        assert process.communicate(npy(np.arange(1_000_000)), PATIENCE)[1] == b""
    assert process.returncode == 0


def test_list_takes_a_format(start_daemon):
    daemon = start_daemon()
    ask(daemon, "put", "=a", data=npy(np.zeros((2, 3), "f4"))).results()
    assert ask(daemon, "list", "--format", "csv").results() == ["'=a,f32,2x3,24,host"]
    assert json.loads(ask(daemon, "list", "--format", "json").results()[0])[0]["shape"] == "2x3"
    assert ask(daemon, "list", "--format", "table").results() == [
        "name  type  shape  bytes  place",
        "=a    f32   2x3    24     host",
    ]
