import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from fondue_tf import backend
from fondue_tf.dimension import exact, kernels, nearest_neighbors
from fondue_tf.errors import DataError


def brute_force(data, k):
    distances = cdist(data, data)
    np.fill_diagonal(distances, np.inf)
    return np.sort(distances, axis=1)[:, :k], distances


def assert_exact(data, k=20, *, as_float=None, unit=1.0):
    found = nearest_neighbors(data, k)
    truth = np.asarray(data if as_float is None else as_float, np.float64).reshape(len(data), -1)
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
SIZES = pytest.mark.parametrize("n", [300, 2300], ids=["float64", "compiled"])


@SIZES
@pytest.mark.parametrize("kind", HARD)
def test_agrees_with_brute_force(kind, n):
    data = HARD[kind](n)
    before = data.copy()
    assert assert_exact(data).n_duplicates <= (2 if "column" in kind else 0)
    np.testing.assert_array_equal(data, before)


@SIZES
@pytest.mark.parametrize(
    ("unit", "dtype"), [(1e-200, "f8"), (1e200, "f8"), (2e-30, "f4"), (2e37, "f4")]
)
def test_any_scale(unit, dtype, n):
    data = (normal(n, 7) * unit).astype(dtype)
    assert_exact(data, as_float=data.astype(float) / unit, unit=unit)


@SIZES
@pytest.mark.parametrize("offset", [np.int64(-(2**62)), np.uint64(2**63)])
def test_integers_too_large_for_a_float(offset, n):
    small = np.random.default_rng(0).integers(0, 500, (n, 5))
    assert assert_exact(small.astype(offset.dtype) + offset, as_float=small).n_duplicates == 0


@pytest.mark.parametrize("k", [1, 60, 250])
def test_any_k(k):
    assert_exact(normal(1500, 6), k)


@given(
    seed=st.integers(0, 2**16),
    n=st.sampled_from([25, 400, 1001, 1700]),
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
def test_ordinary_data_stays_on_the_compiled_path(kind, redone):
    data = HARD[kind](2300)
    nearest_neighbors(data)
    # Narrow rows are cheap to redo, so their slots are sized to lose up to one in a hundred.
    assert sum(redone) <= (23 if data.shape[1] <= 64 else 5)


def test_neighbours_crowded_into_one_slot_are_still_found(redone):
    data = normal(2300, 5)
    order = np.random.default_rng(0).permutation(len(data))  # the search's own shuffle
    data[order[:: kernels.SLOTS]] *= 0.05
    assert_exact(data)
    assert sum(redone) >= 2300 // kernels.SLOTS


@pytest.mark.skipif(backend.name() != "tensorflow", reason="counts TensorFlow's traces")
def test_latent_sizes_share_one_compilation(monkeypatch):
    import tensorflow as tf

    nearest_neighbors(normal(1500, 2))
    monkeypatch.setattr(tf, "function", lambda *_, **__: pytest.fail("compiled again"))
    for n, width in [(1500, 3), (1495, 17), (1500, 64)]:
        assert nearest_neighbors(normal(n, width)).distances.shape == (n, 20)


def test_a_failing_kernel_raises_rather_than_hangs(monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(kernels, "_visit", fail)
    with pytest.raises(MemoryError):
        nearest_neighbors(normal(4500, 3))


@SIZES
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
    from experiments.benchmarks import growth

    assert 300 < growth.in_own_process(100_000)[1] < 1000  # The float32 copy alone is 314 MB.
