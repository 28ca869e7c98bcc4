"""Groups and sparse matrices large enough for each of a GPU's ways of adding. The host gives the right bits."""

import numpy as np
import pytest
import rcs
from expectations import assert_same
from producers import on_gpu

pytestmark = [pytest.mark.usefixtures("in_process"), pytest.mark.filterwarnings("ignore:Sparse")]

ELEMENTS = 3_000_001
# Each spoils normal numbers, given a second draw that is uniform.
DATA = {
    "normal": lambda x, u: x,
    "one sign": lambda x, u: 280 + x,
    "80 binades": lambda x, u: x * 2 ** (80 * u - 40),
    "growing": lambda x, u: x * np.exp(np.arange(len(x)) % 5000 / 200),
    "tiny": lambda x, u: x * 1e-38,
    "huge": lambda x, u: x * 3e37,
    "fill values": lambda x, u: np.where(u < 0.3, 1e30, np.where(u < 0.6, 0, x)),
    "NaN": lambda x, u: np.where(u < 0.3, np.nan, np.where(u < 0.30001, np.inf, x)),
}
LABELS = {
    "random": lambda rng, count, groups: rng.integers(groups, size=count, dtype=np.int32),
    "some left out": lambda rng, count, groups: rng.integers(-groups // 4, groups, size=count),
    "Zipf": lambda rng, count, groups: (rng.zipf(1.2, count) % groups).astype(np.int32),
    "sorted": lambda rng, count, groups: np.sort(rng.integers(groups, size=count, dtype=np.int32)),
}


@pytest.fixture
def torch():
    return on_gpu("torch")


def numbers(rng, kind, dtype, count=ELEMENTS):
    return DATA[kind](rng.standard_normal(count), rng.random(count)).astype(dtype)


def check(there, here, axis, functions=("sum", "mean", "var", "nanstd", "count"), **keywords):
    for name in functions:
        function = getattr(rcs, name)
        assert_same(function(there, axis, **keywords).cpu().numpy(), function(here, axis, **keywords))


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize(
    ("columns", "groups", "order"),
    [
        (1, 12, "C"),
        (1, 5000, "C"),
        (1, 200_000, "C"),
        (7, 900, "C"),
        (7, 30_000, "C"),
        (5, 90_000, "F"),
        (40, 500, "C"),
        (96, 3000, "C"),
    ],
)
def test_groups(torch, rng, kind, columns, groups, order):
    rows = ELEMENTS // columns
    for dtype, make_labels in zip(["f4", "f4", "f4", "f4", "f8"], [*LABELS.values(), LABELS["random"]], strict=True):
        here = numbers(rng, kind, dtype, rows * columns).reshape((rows, columns), order=order)
        check(torch.from_numpy(here).cuda(), here, 0, by=make_labels(rng, rows, groups), groups=groups)


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize(("columns", "dtype"), [(30_000, "f4"), (900_000, "f4"), (900_000, "f8")])
def test_sparse_rows_and_columns(torch, rng, kind, columns, dtype):
    sparse = pytest.importorskip("scipy.sparse")
    places = rng.integers(200_000, size=ELEMENTS), rng.integers(columns, size=ELEMENTS)
    here = sparse.csr_array((np.ones(ELEMENTS, dtype), places), (200_000, columns))
    here.data = numbers(rng, kind, dtype, here.nnz)
    vectors = (torch.from_numpy(each).cuda() for each in (here.indptr, here.indices, here.data))
    there = torch.sparse_csr_tensor(*vectors, here.shape, check_invariants=False)
    for axis in (0, 1):
        check(there, here, axis)


@pytest.mark.parametrize(("columns", "groups"), [(1, 100_000), (1, 10_000_000), (2, 100_000)])
def test_more_elements_than_one_round_of_a_partition(torch, rng, columns, groups):
    here = rng.standard_normal((70_000_003, columns), np.float32)
    there, labels = torch.from_numpy(here).cuda(), LABELS["random"](rng, len(here), groups)
    check(there, here, 0, ("sum", "mean"), by=labels, groups=groups)
    if columns > 1:
        check(there, here, 0, ["sum"], by=labels, groups=groups, weights=here[:, 0])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u1", "i8"])
@pytest.mark.parametrize("columns", [2, 5, 30])
def test_many_groups_of_a_few_columns_with_gaps(torch, rng, columns, dtype):
    whole = rng.uniform(0, 200, (300_000, columns + 3)).astype(dtype)
    here, there = whole[:, 1:-2], torch.from_numpy(whole).cuda()[:, 1:-2]
    groups = {"by": LABELS["some left out"](rng, len(here), 70_000), "groups": 70_000}
    check(there, here, 0, **groups)
    check(there, here, 0, ["sum", "nanmean"], weights=rng.random(len(here)), **groups)


@pytest.mark.parametrize("kind", ["normal", "80 binades", "NaN"])
@pytest.mark.parametrize("longest", [100, 700, 9000])
def test_runs_of_many_groups_that_come_back(torch, rng, kind, longest):
    keys = rng.integers(-20, 200, size=4 * ELEMENTS // longest) * 1000
    labels = np.repeat(keys, rng.integers(longest, size=len(keys)))[:ELEMENTS]
    for dtype in ("f4", "f8"):
        here = numbers(rng, kind, dtype)
        check(torch.from_numpy(here).cuda(), here, 0, by=labels, groups=200_000)
    labels[2_000_000:] = 200_000
    with pytest.raises(ValueError, match="2000000"):
        rcs.sum(torch.from_numpy(here).cuda(), 0, by=torch.from_numpy(labels).cuda(), groups=200_000)


def test_a_graph_chooses_a_partition_anew_at_each_replay(torch, rng):
    here = rng.standard_normal(70_000_003, np.float32)
    there = torch.from_numpy(here).cuda()
    by = torch.zeros_like(there, dtype=torch.int32)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        found = rcs.mean(there, 0, by=by, groups=100_000, check=False)
    for order in ("random", "sorted", "random"):
        by.copy_(torch.from_numpy(labels := LABELS[order](rng, len(here), 100_000)))
        graph.replay()
        assert_same(found.cpu().numpy(), rcs.mean(here, 0, by=labels, groups=100_000))


def test_a_partition_finds_the_first_wrong_label(torch, rng):
    labels = LABELS["random"](rng, ELEMENTS, 200_000)
    labels[[2_000_000, 2_500_000]] = 200_000
    with pytest.raises(ValueError, match="2000000"):
        rcs.sum(torch.ones(ELEMENTS, device="cuda"), 0, by=torch.from_numpy(labels).cuda(), groups=200_000)


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
def test_the_weights_of_many_groups(torch, rng, dtype):
    here, weights = numbers(rng, "normal", "f4"), rng.uniform(1, 100, ELEMENTS).astype(dtype)
    labels = LABELS["random"](rng, ELEMENTS, 200_000)
    check(torch.from_numpy(here).cuda(), here, 0, ["mean"], by=labels, groups=200_000, weights=weights)


@pytest.mark.parametrize("kind", ["normal", "80 binades", "NaN"])
@pytest.mark.parametrize("groups", [12, 9000, 200_000])
def test_states(torch, rng, kind, groups):
    here, labels = numbers(rng, kind, "f4"), LABELS["random"](rng, ELEMENTS, groups)
    total = rcs.Accumulator("var", 0, skip_nan=True, groups=groups).add(torch.from_numpy(here).cuda(), by=labels)
    assert_same(total.result(), rcs.nanvar(here, 0, by=labels, groups=groups))


def test_no_groups(torch):
    here = np.ones(ELEMENTS, "f4")
    check(torch.from_numpy(here).cuda(), here, 0, ["sum", "var", "min"], by=np.full(ELEMENTS, -1), groups=0)
