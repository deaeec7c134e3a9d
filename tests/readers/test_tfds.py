import http.server
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from experiments.lab.sources import Source
from fondue_tf import intrinsic_dimension, load_data
from fondue_tf.errors import DataError

tfds = pytest.importorskip("tensorflow_datasets")
import raw_files  # noqa: E402

RNG = np.random.default_rng(0)


@pytest.fixture
def manual(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "manual").mkdir()
    return tmp_path / "manual"


def examples(file, key, count, shape, classes, high=256):
    """Real images and labels where the real data is at hand, and otherwise noise."""
    if folder := os.environ.get("FONDUE_TEST_DATA"):
        arrays = np.load(Path(folder) / file)
        images, labels = arrays[key], arrays["y" + key[1:]]
        rows = np.linspace(0, len(images) - 1, count).astype(int)
        return images[rows], labels[rows].reshape(count, -1)[:, 0].astype(int) % classes
    return RNG.integers(0, high, (count, *shape), np.uint8), RNG.integers(0, classes, count)


def assert_same_examples(data, images, labels):
    """TFDS shuffles, so compare as sets."""
    assert data.inputs.dtype == np.uint8
    found = sorted(zip(map(np.ndarray.tobytes, data.inputs), data.labels.tolist(), strict=True))
    assert found == sorted(zip(map(np.ndarray.tobytes, images), labels.tolist(), strict=True))


def test_dsprites_and_that_prepared_data_opens_without_tfds(manual, monkeypatch, python, capsys):
    images, shapes = examples("dsprites.npz", "x", 30, (64, 64), 3, high=2)
    raw_files.dsprites(manual, images, shapes)
    raw_files.register(monkeypatch, "dsprites", manual)
    data = load_data("dsprites", manual_dir=manual)
    assert_same_examples(data, images, shapes)
    assert (data.test, capsys.readouterr().out) == (None, "")
    assert load_data("dsprites", image_size=32).inputs.mean() == pytest.approx(
        255 * images.mean(), rel=0.03
    )
    program = (
        "import sys, fondue_tf; assert len(fondue_tf.load_data('dSprites')) == 30;"
        "assert not {'tensorflow', 'tensorflow_datasets', 'requests'} & set(sys.modules)"
    )
    python("-c", program)


def test_mnist(manual, monkeypatch, fondue):
    train, test = (
        examples("mnist.npz", k, n, (28, 28), 10) for k, n in (("x_train", 40), ("x_test", 9))
    )
    raw_files.mnist(manual, monkeypatch, train, test)
    raw_files.register(monkeypatch, "mnist", manual)
    code, out, _ = fondue("prepare", "mnist", f"--manual_dir={manual}", "--json")
    assert (code, out["n_train"], out["n_test"]) == (0, 40, 9)
    for name in ("mnist", "tfds:mnist"):
        assert_same_examples(load_data(name), *train)
        assert_same_examples(load_data(name, split="test"), *test)


def test_cifar10(manual, monkeypatch):
    train, test = (examples("cifar10.npz", k, 20, (32, 32, 3), 10) for k in ("x_train", "x_test"))
    raw_files.cifar10(manual, train, test)
    raw_files.register(monkeypatch, "cifar10", manual)
    data = load_data("cifar10", manual_dir=manual)
    assert_same_examples(data, *train)
    assert_same_examples(data.test, *test)


def test_flowers102_trains_on_the_split_that_tfds_calls_test(manual, monkeypatch):
    images, _ = examples("flowers102.npz", "x_train", 9, (64, 64, 3), 102)
    wide = images.repeat(2, axis=2)
    raw_files.flowers102(manual, wide, range(9), trnid=[0, 1], valid=[2, 3], tstid=[4, 5, 6, 7, 8])
    raw_files.register(monkeypatch, "oxford_flowers102", manual)
    data = load_data("flowers102", manual_dir=manual)
    assert (sorted(data.labels), sorted(data.test.labels)) == ([4, 5, 6, 7, 8], [0, 1])
    for image, label in zip(data.inputs, data.labels, strict=True):
        assert (
            np.corrcoef(image.ravel(), images[label].ravel())[0, 1] > 0.95
        )  # stretched, not padded


def test_celeba_is_whole_and_padded_with_its_forty_attributes(manual, monkeypatch):
    attributes = RNG.random((6, 40)) < 0.5
    raw_files.celeba(
        manual, [np.full((218, 178, 3), 40 * i + 40, np.uint8) for i in range(6)], attributes
    )
    raw_files.register(monkeypatch, "celeb_a", manual)
    data = load_data("celeba", manual_dir=manual)
    order = np.argsort(data.inputs[:, 32, 32, 0])
    assert (data.inputs.shape, data.test) == ((6, 64, 64, 3), None)
    np.testing.assert_array_equal(data.labels[order], attributes)
    assert data.inputs[order[0], 0, :, 0].tolist() == [0] * 6 + [40] * 52 + [0] * 6


def grey(value, side=224):
    return np.full((side, side, 3), value, np.uint8)


def test_symsol_is_reduced(manual, monkeypatch):
    train = {"tet_0": grey(1), "tet_1": grey(1), "cyl_0": grey(2), "cylO_0": grey(3)}
    raw_files.symsol(
        manual, train=train, test={"cube_0": grey(4), "tet_0": grey(1), "tetX_0": grey(5)}
    )
    raw_files.register(monkeypatch, "symmetric_solids", manual)
    expected = np.stack([grey(value, 64)[..., :1] for value in (1, 2, 4)])
    assert_same_examples(load_data("symsol", manual_dir=manual), expected, np.array([0, 4, 1]))


@pytest.fixture
def reduced(manual, monkeypatch):
    """A `symsol_reduced` of three images, with what macOS adds to a zip."""
    monkeypatch.setattr("fondue_tf.readers.symsol.COUNT", 3)
    (folder := manual / "symsol_reduced").mkdir()
    for value, name in enumerate(("tet_12", "icosa_0", "cyl_7", "._cyl_7"), 1):
        Image.fromarray(grey(value, 64)[..., 0]).save(folder / f"{name}.png")
    return folder


@pytest.mark.parametrize("form", ["in the folder", "the folder", "zipped", "the zip"])
def test_symsol_from_the_authors_copy(reduced, form):
    given = reduced
    if "zip" in form:
        given = Path(shutil.make_archive(reduced, "zip", reduced.parent, reduced.name))
        shutil.rmtree(reduced)
    data = load_data("symsol", manual_dir=given if form.startswith("the") else given.parent)
    expected = np.stack([grey(value, 64)[..., :1] for value in (1, 2, 3)]), np.array([0, 2, 4])
    assert_same_examples(data, *expected)
    assert_same_examples(load_data("symsol"), *expected)


def test_the_authors_symsol_replaces_the_one_from_tfds(reduced, tmp_path, monkeypatch):
    (raw := tmp_path / "raw").mkdir()
    raw_files.symsol(raw, train={"tet_0": grey(1)}, test={"cube_0": grey(4)})
    raw_files.register(monkeypatch, "symmetric_solids", raw)
    assert [len(load_data("symsol", manual_dir=each)) for each in (raw, reduced, raw)] == [2, 3, 3]


@pytest.mark.parametrize("fault", ["half unpacked", "a damaged image", "a web page"])
def test_anything_but_the_whole_of_symsol_is_refused(reduced, fault):
    if fault == "half unpacked":
        (reduced / "cyl_7.png").unlink()
    else:
        file = reduced.with_suffix(".zip") if fault == "a web page" else reduced / "cyl_7.png"
        file.write_text("<html>Not found</html>")
    with pytest.raises(DataError, match=r"isn't the authors'.*https://data\.kent"):
        load_data("symsol", manual_dir=reduced.parent)


def test_a_photo_named_like_a_shape_is_not_symsol(manual, monkeypatch):
    monkeypatch.setattr("fondue_tf.readers.downloads._problem", lambda file: "no network")
    Image.fromarray(grey(9)).save(manual / "ice cream cone.jpg")
    with pytest.raises(DataError, match=r"symsol_reduced\.zip, from https://data\.kent"):
        load_data("symsol", manual_dir=manual)


def test_a_dataset_that_the_user_prepared(tmp_path):
    images, labels = RNG.integers(0, 256, (7, 9, 8, 3), np.uint8), np.arange(7) % 2
    features = {
        "photo": tfds.features.Image(shape=(9, 8, 3)),
        "kind": tfds.features.ClassLabel(num_classes=2),
    }
    records = [(i, {"photo": images[i], "kind": labels[i]}) for i in range(7)]
    tfds.dataset_builders.store_as_tfds_dataset(
        "my_cells",
        "1.0.0",
        tfds.features.FeaturesDict(features),
        {"all_cells": records},
        data_dir=tmp_path,
    )
    assert_same_examples(load_data("tfds:my_cells", data_dir=tmp_path), images, labels)


@pytest.mark.parametrize(
    ("name", "message"), [("tfds:no_such", "can't find"), ("tfds:iris", "no images")]
)
def test_names_that_give_no_images(manual, name, message):
    with pytest.raises(DataError, match=message):
        load_data(name)


def test_with_no_network_the_missing_files_are_named(manual, fondue):
    (manual / "setid.mat").touch()
    code, out, _ = fondue("prepare", "flowers102", f"--manual_dir={manual}", "--json")
    assert code == 2
    assert all(
        part in out["error"] for part in ("network", "102flowers.tgz", "https://", str(manual))
    )
    assert "setid.mat" not in out["error"]


def test_a_wrong_file_in_the_manual_folder_is_named(manual):
    (manual / "cifar-10-binary.tar.gz").write_text("<html>Quota exceeded</html>")
    with pytest.raises(DataError, match=r"(?s)wrong checksum.*170,052,171 bytes"):
        load_data("cifar10", manual_dir=manual)


@pytest.mark.parametrize("answer", ["the file", "a quota page", "404"])
def test_downloading_from_a_server(manual, monkeypatch, answer, capsys, caplog):
    raw_files.dsprites(manual, np.zeros((3, 64, 64), np.uint8), [0, 1, 2])
    page = answer == "a quota page"
    body = b"<html>Quota exceeded</html>" if page else next(manual.iterdir()).read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404 if answer == "404" else 200)
            self.send_header("Content-Type", "text/html" if page else "application/octet-stream")
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{next(manual.iterdir()).name}"
        raw_files.register(monkeypatch, "dsprites", manual, url)
        monkeypatch.setattr(f"{tfds.builder_cls('dsprites').__module__}._URL", url)
        try:
            if answer == "the file":
                with caplog.at_level("INFO", "absl"):
                    assert len(Source("dsprites", data_dir=str(manual.parent)).data) == 3
                assert "It downloads" in caplog.text
                assert {"Dl", "Generating"} <= set(capsys.readouterr().err.split())  # TFDS's bars
            else:
                with pytest.raises(
                    DataError, match=rf"(?s){'quota' if page else 404}.*--manual_dir"
                ):
                    load_data("dsprites")
        finally:
            server.shutdown()


@pytest.mark.slow
def test_mnist_gives_one_estimate_as_a_file_as_a_folder_and_through_tfds(
    real_data, manual, monkeypatch
):
    arrays = dict(np.load(real_data("mnist.npz")))
    train, test = ((arrays[f"x_{part}"], arrays[f"y_{part}"]) for part in ("train", "test"))
    raw_files.mnist(manual, monkeypatch, train, test)
    raw_files.register(monkeypatch, "mnist", manual)
    for number, (image, label) in enumerate(zip(*train, strict=True)):
        path = manual.parent / "pngs" / str(label) / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    expected = intrinsic_dimension(real_data("mnist.npz"))
    for source in (manual.parent / "pngs", load_data("mnist", manual_dir=manual)):
        assert intrinsic_dimension(source) == pytest.approx(expected, rel=1e-6)
