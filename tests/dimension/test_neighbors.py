import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import ops
from scipy import sparse
from scipy.spatial.distance import cdist

from fondue_tf import backend
from fondue_tf.dimension import exact, nearest_neighbors, one_program, shortlists
from fondue_tf.errors import DataError


def brute_force(data, k):
    distances = cdist(data, data)
    np.fill_diagonal(distances, np.inf)
    return np.sort(distances, axis=1)[:, :k], distances


def assert_exact(data, k=20, *, as_float=None, unit=1.0):
    found = nearest_neighbors(data, k)
    truth = np.asarray(data if as_float is None else as_float, np.float64)
    truth = truth.reshape(len(truth), -1)
    expected, matrix = brute_force(truth[found.rows], k)
    np.testing.assert_allclose(found.distances / unit, expected, rtol=2e-5)
    np.testing.assert_allclose(np.take_along_axis(matrix, found.indices, 1), expected, rtol=2e-5)
    assert (np.diff(np.sort(found.indices), axis=1) > 0).all()
    return found


def normal(n, width, seed=0):
    return np.random.default_rng(seed).normal(size=(n, width))


def clusters(n, spread, apart, count=4):
    return normal(n, 9) * spread + normal(count, 9, 1)[np.arange(n) % count] * apart


def grid(n):
    return np.stack(np.unravel_index(np.arange(n), (14, 14, 14)), axis=1)


HARD = {
    "plain": lambda n: normal(n, 30),
    "wide": lambda n: normal(n, 5) @ normal(5, 1100) + normal(n, 1100, 1) * 0.1,
    "offset": lambda n: normal(n, 10) + 1e9,
    "offset in float32": lambda n: (normal(n, 10) + 1e4).astype(np.float32),
    "mixed units": lambda n: normal(n, 10) * np.logspace(-6, 1, 10),
    "tight clusters": lambda n: clusters(n, 1e-3, 1e3),
    "tighter clusters": lambda n: clusters(n, 1e-5, 1e6),
    "clusters in float32": lambda n: clusters(n, 1e-2, 1e2).astype(np.float32),
    "an outlier": lambda n: np.vstack([normal(n, 6), np.full((1, 6), 1e25)]),
    "a curve in order": lambda n: np.sin(np.linspace(0, 3, n)[:, None] * np.arange(1, 9)),
    "ties on integers": grid,
    "ties on floats": lambda n: grid(n) * 0.1,
    "binary": lambda n: normal(n, 40) > 0,
    "one column": lambda n: normal(n, 1),
    "no column axis": lambda n: normal(n, 1)[:, 0],
    "constant columns": lambda n: np.hstack([np.full((n, 2), 1e30), normal(n, 4)]),
    "uint8": lambda n: np.random.default_rng(0).integers(0, 256, (n, 4, 5), np.uint8),
    "int8": lambda n: np.random.default_rng(0).integers(-128, 128, (n, 6), np.int8),
    "int32": lambda n: np.random.default_rng(0).integers(-(2**31), 2**31, (n, 6), np.int32),
    "float16": lambda n: (normal(n, 8) * 1e4).astype(np.float16),
    "big-endian, by columns": lambda n: np.asfortranarray(normal(n, 8).astype(">f4")),
}


@pytest.fixture
def gpu(monkeypatch):
    """Sends every search to the GPU's program, on whatever device there is."""
    choose = exact.choose_engine
    monkeypatch.setattr(
        exact, "choose_engine", lambda asked, *size: choose(asked.replace("auto", "xla"), *size)
    )
    monkeypatch.setattr(one_program, "LEAST_WIDTH", 40)  # A CPU is slow to multiply the padding.


@pytest.fixture(params=["float64", "numpy", "one program"])
def n(request):
    """The rows that make a search take each of its paths."""
    if request.param == "one program":
        request.getfixturevalue("gpu")
    return {"float64": 300, "numpy": 2300, "one program": 1300}[request.param]


@pytest.mark.parametrize("kind", HARD)
def test_agrees_with_brute_force(kind, n):
    data = HARD[kind](n)
    before = data.copy()
    assert assert_exact(data).n_duplicates <= (2 if "column" in kind else 0)
    np.testing.assert_array_equal(data, before)


@pytest.mark.parametrize(
    ("unit", "dtype"), [(1e-200, "f8"), (1e200, "f8"), (2e-30, "f4"), (2e37, "f4")]
)
def test_any_scale(unit, dtype, n):
    data = (normal(n, 7) * unit).astype(dtype)
    assert_exact(data, as_float=data.astype(float) / unit, unit=unit)


@pytest.mark.parametrize("offset", [np.int64(-(2**62)), np.uint64(2**63)])
def test_integers_too_large_for_a_float(offset, n):
    small = np.random.default_rng(0).integers(0, 500, (n, 5))
    assert assert_exact(small.astype(offset.dtype) + offset, as_float=small).n_duplicates == 0


@pytest.mark.parametrize("k", [1, 60, 256, 600])
def test_any_k(k):
    assert_exact(normal(2100, 6), k)


@given(
    seed=st.integers(0, 2**16),
    n=st.sampled_from([25, 400, 1001, 2100]),
    width=st.integers(1, 64),
    offset=st.sampled_from([0, 1e3, 1e7]),
    apart=st.sampled_from([0, 10, 1e4]),
    rounded=st.booleans(),
)
def test_agrees_on_random_data(seed, n, width, offset, apart, rounded):
    data = normal(n, width, seed) * 50 + offset + apart * (np.arange(n) % 2)[:, None]
    assert_exact(data.round() if rounded else data, 5)


@pytest.fixture
def redone(monkeypatch):
    counts, search = [], exact._search_float64

    def counting(points, queries, k):
        counts.append(len(queries))
        return search(points, queries, k)

    monkeypatch.setattr(exact, "_search_float64", counting)
    return counts


@pytest.mark.parametrize("kind", ["plain", "wide", "offset", "ties on integers", "binary"])
def test_ordinary_data_keeps_its_shortlists(kind, redone):
    nearest_neighbors(HARD[kind](2300))
    assert sum(redone) <= 5


def test_ties_are_settled_in_the_same_way_with_any_number_of_threads(monkeypatch):
    data = HARD["binary"](4200)
    usual = nearest_neighbors(data).indices
    monkeypatch.setattr(backend, "cpu_count", lambda: 5)
    np.testing.assert_array_equal(nearest_neighbors(data).indices, usual)


def test_an_error_in_a_thread_is_raised(monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    monkeypatch.setattr(shortlists._Tile, "offer", fail)
    with pytest.raises(MemoryError):
        nearest_neighbors(normal(4500, 3))


@pytest.mark.parametrize(
    ("shape", "loaded", "expected"),
    [
        ((10_000, 768), True, True),
        ((10_000, 64), True, False),
        ((10_000, 768), False, False),
        ((100_000, 768), False, True),
    ],
)
def test_a_gpu_is_used_where_it_saves_time(monkeypatch, shape, loaded, expected):
    monkeypatch.setattr(backend, "is_loaded", lambda: loaded)
    monkeypatch.setattr(backend, "nvidia_cards", lambda: ["A100"])
    monkeypatch.setattr(backend, "gpu_names", lambda: ["A100"])
    assert (exact.choose_engine("auto", *shape, 20) == "xla") == expected
    monkeypatch.setattr(backend, "gpu_names", list)
    assert exact.choose_engine("auto", *shape, 20) == "numpy"


@pytest.fixture
def programs(gpu, monkeypatch):
    """The shapes for which the GPU's program is traced, starting from none."""
    traced, smallest = [], one_program._smallest

    def counting(values, count):
        traced.append(tuple(values.shape))
        return smallest(values, count)

    monkeypatch.setattr(one_program, "_smallest", counting)
    monkeypatch.setattr(one_program, "_program", functools.cache(one_program._program.__wrapped__))
    return traced


def test_all_latent_sizes_share_one_compilation(programs):
    nearest_neighbors(normal(1300, 2))
    first = len(programs)
    with_duplicates = normal(1300, 40).astype("f")[np.arange(1300) % 1010]
    for data in (normal(1295, 17).astype("f"), with_duplicates):
        assert_exact(data)
    assert len(programs) == first > 0


@pytest.mark.parametrize("on_device", [False, True])
def test_clean_data_needs_no_pass_on_the_host(gpu, monkeypatch, on_device):
    monkeypatch.setattr("fondue_tf.dimension.neighbors.as_points", None)
    data = (normal(1300, 30) + 50).astype("f").reshape(-1, 5, 6)
    assert_exact(ops.convert_to_tensor(data) if on_device else data, as_float=data)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_the_gpu_path_refuses_values_that_are_not_finite(gpu, value):
    data = normal(1300, 5).astype("f")
    data[7, 2] = value
    with pytest.raises(DataError, match="first at row 7, column 2"):
        nearest_neighbors(ops.convert_to_tensor(data))


def test_tf32_and_blocks_change_no_neighbour(programs, monkeypatch, redone):
    def truncated(values):
        return ops.view(ops.bitwise_and(ops.view(values, "int32"), -(2**13)), "float32")

    def tf32(left, right):
        return backend.inner_products(truncated(left), truncated(right))

    monkeypatch.setattr(one_program, "_fast_products", tf32)
    monkeypatch.setattr(one_program, "_BLOCK_VALUES", 700_000)
    # TF32 can rank the neighbours of the first. In the second it would pick the wrong ones.
    for data in (normal(1300, 30), clusters(1300, 1, 20)):
        assert_exact(data.astype("f"))
    assert (programs[0], sum(redone)) == ((512, 1536), 0)


@pytest.mark.parametrize(
    ("rows", "width", "k"), [(10_000, 12_288, 20), (10_000, 200_000, 256), (200_000, 1024, 64)]
)
def test_a_block_and_its_gathered_candidates_stay_within_two_gigabytes(rows, width, k):
    block = one_program.block_rows(rows, width, k)
    assert 2**29 < 4 * block * max((k + 20) * width, 4 * rows) <= 2**31


@pytest.mark.parametrize("estimator", ["mle", "twonn"])
def test_either_engine_can_be_asked_for_and_both_give_one_estimate(estimator, fondue, tmp_path):
    np.save(file := tmp_path / "data.npy", normal(1300, 9).astype("f"))
    words = "dimension", file, f"--estimator={estimator}", "--json"
    found = [fondue(*words, f"--engine={name}")[1] for name in ("auto", "numpy", "xla")]
    assert [each["engine"] for each in found] == ["numpy", "numpy", "xla"]
    assert found[2]["dimension"] == pytest.approx(found[1]["dimension"], rel=1e-5)
    assert nearest_neighbors(normal(300, 9), engine="xla").engine == "numpy"
    assert fondue(*words, "--engine=faiss")[0] == 2


def counts(n, width, density, seed=0):
    rng = np.random.default_rng(seed)
    return sparse.csr_array(rng.poisson(3, (n, width)) * (rng.random((n, width)) < density))


SPARSE = {
    "counts": lambda: counts(400, 900, 0.01),
    "full and empty columns": lambda: counts(400, 300, np.linspace(0, 1, 300) ** 9).tocoo(),
    "yes or no": lambda: sparse.csc_matrix(counts(400, 900, 0.005) > 0),
    "an offset": lambda: sparse.hstack([normal(400, 1) + 1e9, counts(400, 200, 0.02) * 0.1]),
    "far clusters": lambda: sparse.block_diag([normal(25, 3, i) + 1e7 for i in range(16)]),
    "unsigned": lambda: counts(400, 200, 0.02).astype(np.uint8),
}


@pytest.mark.parametrize("kind", SPARSE)
def test_a_sparse_matrix_has_the_neighbours_of_its_dense_form(kind):
    matrix = sparse.vstack([SPARSE[kind](), SPARSE[kind]().tocsr()[:5]])
    dense = matrix.toarray()
    found = assert_exact(matrix, as_float=dense)
    np.testing.assert_array_equal(found.rows, np.sort(np.unique(dense, True, axis=0)[1]))
    np.testing.assert_array_equal(matrix.toarray(), dense)


@pytest.mark.parametrize("copies", [1, 50])
@pytest.mark.parametrize("twin", ["exact", "last place"])
def test_duplicates_are_dropped_and_counted(twin, copies, n):
    data = normal(n, 6).astype(np.float32)
    extra = np.repeat(data[:4], copies, axis=0)
    if twin == "last place":
        extra = np.nextafter(extra, normal(len(extra), 6, 1).astype(np.float32) * 100)
    found = assert_exact(np.vstack([data, extra]))
    assert found.n_duplicates == 4 * copies
    np.testing.assert_array_equal(found.rows, np.arange(n))


def test_rows_saved_with_fewer_digits_and_negative_zeros_are_duplicates():
    data = np.vstack([normal(1200, 4), np.zeros((1, 4))])
    found = nearest_neighbors(np.vstack([data, data[:48].round(7), -data[-1:]]), 2)
    np.testing.assert_array_equal(found.rows, np.arange(1201))


def poisoned(value):
    data = normal(50, 3)
    data[7, 2] = value
    return data


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (poisoned(np.nan), "NaN, first at row 7, column 2"),
        (poisoned(-np.inf), "infinity, first at row 7, column 2"),
        (np.ones((50, 3)), "constant"),
        (sparse.csr_array(poisoned(np.nan)), "NaN, first at row 7, column 2"),
        (sparse.csr_array((50, 3)), "constant"),
        (np.tile(normal(20, 3), (9, 1)), "Too few distinct rows.* 20 among its 180"),
        (np.empty((0, 3)), "empty"),
        (normal(50, 3).astype(complex), "real numbers"),
        ([["a", "b"]] * 50, "real numbers"),
        ([[1, 2], [3]], "rows of one length"),
        (np.zeros(200_001), "limit is 200,000"),
    ],
)
def test_refusals_name_the_cause(data, message):
    with pytest.raises(DataError, match=message):
        nearest_neighbors(data)


@pytest.mark.slow
def test_a_hundred_thousand_rows_need_under_a_gigabyte():
    from experiments.benchmarks import growth, timing

    _, megabytes = timing.in_own_process(growth.measure, 100_000)
    assert 300 < megabytes < 1000  # The float32 copy alone is 314 MB.
