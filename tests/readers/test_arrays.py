import numpy as np
import pytest

from fondue_tf import load_data, preprocessing
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.errors import ConfigError, DataError

IMAGES = np.random.default_rng(0).integers(0, 256, (40, 6, 7, 3), np.uint8)


def test_npy_is_read_only_and_stays_uint8(tmp_path):
    np.save(tmp_path / "a.npy", IMAGES)
    data = load_data((tmp_path / "a.npy").rename(tmp_path / "A.NPY"))
    np.testing.assert_array_equal(data.inputs, IMAGES, strict=True)
    assert not data.inputs.flags.writeable


@pytest.mark.parametrize(
    ("names", "key", "chosen"),
    [(["other", "x"], None, 1), (["x_train", "x"], None, 1), (["a", "X_train"], None, 1),
     (["only"], None, 0), (["x", "b"], "b", 1)],
)  # fmt: skip
def test_which_array_of_an_npz(tmp_path, names, key, chosen):
    np.savez(tmp_path / "a.npz", **{name: np.full((3, 2), i) for i, name in enumerate(names)})
    assert load_data(tmp_path / "a.npz", key=key).inputs[0, 0] == chosen


def test_an_npz_brings_its_labels_and_test_split(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, x_train=IMAGES[:30], y_train=np.arange(30), x_test=IMAGES[30:], y_test=[7] * 10)
    training, held_out = Splitter.of(load_data(path), 0).split()
    np.testing.assert_array_equal(training.read(), IMAGES[:30])
    np.testing.assert_array_equal(held_out.read(), IMAGES[30:])
    assert load_data(path, split="test").labels.tolist() == [7] * 10
    assert load_data(path, split="train").test is None


def test_a_seeded_tenth_is_held_out():
    data = load_data("digits")
    training, held_out = Splitter.of(data, 3).split()
    assert len(held_out.rows) == 179
    assert sorted([*training.rows, *held_out.rows]) == list(range(1797))
    assert (
        set(held_out.rows)
        == set(Splitter.of(data, 3).split()[1].rows)
        != set(Splitter.of(data, 4).split()[1].rows)
    )


def test_channels_first_last_or_none():
    np.testing.assert_array_equal(load_data(IMAGES.transpose(0, 3, 1, 2)).inputs, IMAGES)
    np.testing.assert_array_equal(load_data(IMAGES[..., 0]).inputs, IMAGES[..., :1])


def test_a_path_wins_over_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "digits").write_text("mine")
    with pytest.raises(DataError, match="Can't read digits"):
        load_data("digits")


class Bomb:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def declared(path, shape):
    with path.open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.npy", lambda p: None, "There is no file"),
        ("a.npy", lambda p: p.write_bytes(b""), "not a whole NumPy file"),
        ("a.npz", lambda p: p.write_text("<html>"), "not a whole NumPy file"),
        ("a.npy", lambda p: declared(p, (50, 4)), "not a whole NumPy file"),
        ("a.npy", lambda p: declared(p, (10**9, 4)), "limit is 50,000,000"),
        ("a.npy", lambda p: declared(p, (9, 10**6)), "limit is 100,000"),
        ("a.npy", lambda p: declared(p, (9, 600, 600)), "limit is 262,144"),
        ("a.npy", lambda p: declared(p, (9, 20, 20, 17)), "17 channels"),
        ("a.npy", lambda p: declared(p, (2,) * 5), "Reshape it"),
        ("a.npy", lambda p: np.save(p, np.array([Bomb()])), "pickled"),
        ("a.npz", lambda p: np.savez(p, x=np.array([Bomb()])), "pickled"),
        ("a.npz", lambda p: np.savez(p, a=[1], b=[2]), "holds: a, b. Choose with --key"),
        ("a.npy", lambda p: np.save(p, [[1.0], [np.nan]]), "NaN, first at row 1"),
    ],
)
def test_bad_files_are_refused_by_name(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(DataError, match=message):
        load_data(tmp_path / name)


@pytest.mark.parametrize("option", [{"key": "x"}, {"split": "test"}, {"scale": "standard"}])
def test_an_option_that_cannot_apply_is_refused(option):
    with pytest.raises(ConfigError, match=next(iter(option))):
        load_data("digits", **option)


def as_unit(batch):
    return batch / 255 if batch.dtype == np.uint8 else batch


@pytest.mark.parametrize(
    "stored",
    [IMAGES, IMAGES / 255, IMAGES.astype("f4"), IMAGES.astype("u2") * 257,
     IMAGES.astype("u2") * 16, IMAGES / 127.5 - 1],
    ids=["bytes", "unit floats", "floats to 255", "16 bits", "12 bits", "centred"],
)  # fmt: skip
def test_every_intensity_range_gives_the_same_pixels(stored):
    fitted = preprocessing.fit(load_data(stored).whole())
    seen = as_unit(fitted.apply(stored))
    np.testing.assert_allclose(seen, IMAGES / 255, atol=1e-6)
    np.testing.assert_allclose(fitted.undo(seen), stored, atol=1e-2)
    assert as_unit(fitted.apply(stored * 3.0 - 2)).max() == 1
    assert preprocessing.restore(fitted.to_config()) == fitted


def test_binary_images_reach_one_and_stay_bytes():
    data = load_data(IMAGES > 100)
    seen = preprocessing.fit(data.whole()).apply(data.inputs)
    np.testing.assert_array_equal(seen, (IMAGES > 100) * np.uint8(255), strict=True)


def test_tables_are_standardised_by_the_training_part(table):
    values = np.hstack([table + 1e9, table * 1e-200, np.full((len(table), 1), 0.1)])
    training, _ = Splitter.of(load_data(values), 0).split()
    fitted = preprocessing.fit(training)
    seen = fitted.apply(training.read()).astype(float)
    np.testing.assert_allclose(seen.mean(axis=0), 0, atol=1e-4)
    np.testing.assert_allclose(seen.std(axis=0), [1] * 24 + [0], atol=1e-4)
    np.testing.assert_allclose(
        fitted.undo(fitted.apply(values))[:, :12], table + 1e9, atol=1e-3, rtol=0
    )


def test_a_bernoulli_likelihood_refuses_a_table_outside_the_unit_interval(table):
    with pytest.raises(DataError, match="--likelihood=gaussian"):
        preprocessing.fit(load_data(table).whole(), unit_interval=True)
