import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock
import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from fondue_tf import ModelConfig, TrainConfig, load_data, load_model, train
from fondue_tf.backend import locks
from fondue_tf.errors import ConfigError, DataError, DataWarning, ResourceError, RunWarning
from fondue_tf.preprocessing.images import ImageScaling
from fondue_tf.readers import cache
from fondue_tf.readers.images import files

RNG = np.random.default_rng(0)
RGB = RNG.integers(0, 256, (12, 10, 3), np.uint8)
DEEP = RNG.integers(0, 4096, (12, 10, 3), np.uint16)


def save(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    save(path, np.rot90(RGB), exif=exif, lossless=True)


PALETTE = Image.fromarray(RGB).quantize(16)
HALF_CLEAR = np.dstack([RGB, np.broadcast_to(np.uint8([0, 255] * 5), (12, 10))])
ON_WHITE = np.where(HALF_CLEAR[..., 3:] == 0, np.uint8(255), RGB)
SIGNED = (RGB[..., 0] - np.int16(128)).astype(np.int8)
FILES = {
    "a.PNG": (lambda p: save(p, RGB), RGB),
    "a.bmp": (lambda p: save(p, RGB), RGB),
    "a.webp": (lambda p: save(p, RGB, lossless=True), RGB),
    "lzw.tif": (lambda p: save(p, RGB, compression="tiff_lzw"), RGB),
    "grey.png": (lambda p: save(p, RGB[..., 0]), RGB[..., :1]),
    "bits.png": (lambda p: save(p, RGB[..., 0] > 99), (RGB[..., :1] > 99) * np.uint8(255)),
    "palette.png": (lambda p: save(p, PALETTE), np.asarray(PALETTE.convert("RGB"))),
    "alpha.png": (lambda p: save(p, HALF_CLEAR), ON_WHITE),
    "turned.png": (turned, RGB),
    "turned.tif": (turned, RGB),
    "turned.webp": (turned, RGB),
    "deep.png": (lambda p: save(p, DEEP[..., 0]), DEEP[..., :1]),
    "deep.tiff": (lambda p: tifffile.imwrite(p, DEEP[..., 0], byteorder=">"), DEEP[..., :1]),
    "deep colour.tif": (lambda p: tifffile.imwrite(p, DEEP), DEEP),
    "planar.tif": (
        lambda p: tifffile.imwrite(p, DEEP.transpose(2, 0, 1), photometric="rgb", planarconfig=2),
        DEEP,
    ),
    "deep lzw.tif": (lambda p: tifffile.imwrite(p, DEEP, compression="lzw"), DEEP),
    "zstd.tif": (lambda p: tifffile.imwrite(p, RGB, compression="zstd"), RGB),
    "white is zero.tif": (
        lambda p: tifffile.imwrite(p, 65535 - DEEP[..., 0], photometric="miniswhite"),
        DEEP[..., :1],
    ),
    "signed.tif": (lambda p: tifffile.imwrite(p, SIGNED), np.float32(SIGNED[..., None])),
    "four bands.tif": (
        lambda p: tifffile.imwrite(p, HALF_CLEAR, photometric="rgb", extrasamples=[0]),
        HALF_CLEAR,
    ),
    "alpha.tif": (lambda p: save(p, HALF_CLEAR), ON_WHITE),
    "imagej channels.tif": (
        lambda p: tifffile.imwrite(p, DEEP.transpose(2, 0, 1)[:2], imagej=True),
        DEEP[..., :2],
    ),
    **{
        f"{axes}.ome.tif": (
            lambda p, axes=axes: tifffile.imwrite(
                p,
                np.stack([DEEP, DEEP // 2]).transpose(*map("ZYXC".index, axes)),
                photometric="minisblack",
                metadata={"axes": axes},
            ),
            DEEP,
        )
        for axes in ("CZYX", "ZCYX")
    },
    "palette.tif": (lambda p: save(p, PALETTE), np.asarray(PALETTE.convert("RGB"))),
    "float.tif": (lambda p: tifffile.imwrite(p, DEEP[..., 0] / 7), np.float32(DEEP[..., :1] / 7)),
}


@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_file_gives_its_pixels(tmp_path, name):
    write, expected = FILES[name]
    write(tmp_path / name)
    np.testing.assert_array_equal(np.asarray(load_data(tmp_path).inputs[0]), expected, strict=True)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_as_pillow_turns_a_png(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    save(tmp_path / "a.png", RGB, exif=exif)
    tifffile.imwrite(tmp_path / "b.tif", RGB, extratags=[(0x0112, "H", 1, orientation)])
    np.testing.assert_array_equal(*load_data(tmp_path).inputs)


def test_a_jpeg_is_upright_and_shrinks_to_64(tmp_path):
    photo = np.zeros((1200, 600, 3), np.uint8)
    photo[:600] = 200
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / "a.JPG", np.rot90(photo), exif=exif)
    image = load_data(tmp_path).inputs[0]
    assert image.shape == (64, 32, 3)
    np.testing.assert_allclose([image[:30].mean(), image[34:].mean()], [200, 0], atol=2)


def test_mixed_sizes_fit_with_black_margins_and_mixed_channels_become_colour(tmp_path):
    save(tmp_path / "a.png", np.full((200, 400), 90, np.uint8))
    save(tmp_path / "b.png", np.full((300, 300, 3), (255, 0, 0), np.uint8))
    data = load_data(tmp_path)
    assert data.inputs.shape == (2, 64, 64, 3)
    assert data.inputs[0, :, 5, 1].tolist() == [0] * 16 + [90] * 32 + [0] * 16
    assert "2 resized" in data.describe()
    grey = load_data(tmp_path, image_size=8, channels=1).inputs[1]
    np.testing.assert_array_equal(grey, np.full((8, 8, 1), 76))  # 0.299 × 255


def test_eight_bits_beside_sixteen_keep_their_white(tmp_path):
    save(tmp_path / "a.png", np.full((4, 4), 255, np.uint8))
    save(tmp_path / "b.png", np.full((4, 4), 65535, np.uint16))
    with pytest.warns(DataWarning, match="differ in depth"):
        assert (load_data(tmp_path).inputs == 65535).all()


@pytest.fixture
def folder(tmp_path):
    for number, name in enumerate(["cat/1.png", "cat/2.png", "dog/pug/1.png"]):
        save(tmp_path / "pets" / name, RGB + np.uint8(number))
    return tmp_path / "pets"


def test_subfolders_are_labels_system_files_are_skipped_and_bad_files_are_named(folder):
    for name in (
        ".DS_Store",
        "cat/._1.png",
        "__MACOSX/1.png",
        ".git/a.png",
        "Thumbs.db",
        "bad.png",
    ):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(b"no image")
    (folder / "cat/cut.png").write_bytes((folder / "cat/1.png").read_bytes()[:200])
    (folder / "dog/loop").symlink_to(folder)
    for _ in ("decoded", "cached"):
        with pytest.warns(DataWarning) as caught:
            data = load_data(folder)
        named = [str(warning.message).split(": ")[1].split()[0] for warning in caught]
        assert named == ["bad.png", "cat/cut.png"]
        assert data.labels.tolist() == ["cat", "cat", "dog/pug"]
        assert data.ids.tolist() == ["cat/1.png", "cat/2.png", "dog/pug/1.png"]
        np.testing.assert_array_equal(data.inputs[2], RGB + np.uint8(2))


@pytest.mark.parametrize("held_out", ["Test", "val", "validation"])
def test_train_and_test_folders_are_splits(tmp_path, held_out):
    for name in ("Train/a/1.png", "Train/b/1.png", f"{held_out}/b/1.png"):
        save(tmp_path / name, RGB)
    data = load_data(tmp_path)
    assert (data.labels.tolist(), data.test.labels.tolist()) == (["a", "b"], ["b"])


def test_beside_a_test_folder_the_validation_images_are_trained_on(tmp_path):
    for name in ("train/a/1.png", "val/b/1.png", "test/c/1.png"):
        save(tmp_path / name, RGB)
    with pytest.warns(DataWarning, match="val/ are used for training"):
        data = load_data(tmp_path)
    assert (data.labels.tolist(), data.test.labels.tolist()) == (["a", "b"], ["c"])


def test_folders_without_usable_images_are_refused(tmp_path, monkeypatch):
    with pytest.raises(DataError, match="no images under"):
        load_data(tmp_path)
    save(tmp_path / "a.png", RGB)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with (
        pytest.warns(DataWarning, match=r"a.png.*limit"),
        pytest.raises(DataError, match="None of"),
    ):
        load_data(tmp_path)


@pytest.fixture
def decoded(monkeypatch):
    paths, decode = [], files.decode
    monkeypatch.setattr(files, "decode", lambda path, *a: paths.append(path) or decode(path, *a))
    return paths


def test_images_are_decoded_once_until_a_file_changes(folder, decoded):
    with ThreadPoolExecutor(4) as pool:
        loaded = list(pool.map(load_data, [folder] * 4))
    assert len(decoded) == 3
    assert all(isinstance(data.inputs, np.memmap) and len(data) == 3 for data in loaded)
    save(folder / "cat/1.png", RGB // 2)
    np.testing.assert_array_equal(load_data(folder).inputs[0], RGB // 2)


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524])
def test_a_disk_without_locks_still_holds_a_cache(folder, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, "no locks here")

    monkeypatch.setattr("fcntl.flock", refuse)
    assert len(load_data(folder)) == 3


def test_a_disk_without_locks_still_admits_one_process(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "no locks here")

    monkeypatch.setattr("fcntl.flock", refuse)
    monkeypatch.setattr(locks, "_LEASE", 0.6)
    first = locks.acquire(tmp_path / "lock", 0)
    with ThreadPoolExecutor(1) as other:
        with pytest.raises(filelock.Timeout):
            other.submit(locks.acquire, tmp_path / "lock", 0).result()
        claim = (tmp_path / "lock-lease").read_bytes()
        first.release()
    (tmp_path / "lock-lease").write_bytes(claim)  # as a killed job leaves it
    locks.acquire(tmp_path / "lock", 0).release()


def test_waiting_for_the_cache_is_announced_and_ends(folder, monkeypatch):
    monkeypatch.setattr(cache, "_QUIET_WAIT", 0)
    monkeypatch.setattr(cache, "_LONGEST_WAIT", 0)
    with (
        filelock.FileLock(Path(os.environ["TFDS_DATA_DIR"]) / "fondue/pets.lock"),
        pytest.warns(RunWarning, match="Waiting for another process that is preparing pets"),
        pytest.raises(ResourceError, match="Another process has held"),
    ):
        load_data(folder)


@pytest.mark.parametrize(
    ("code", "remedy"), [(errno.EACCES, "Get permission"), (errno.ENOSPC, "Free some space")]
)
def test_the_remedy_fits_what_stopped_the_lock(folder, monkeypatch, code, remedy):
    def refuse(path, *arguments, real=os.open, **keywords):
        if str(path).endswith("pets.lock"):
            raise OSError(code, os.strerror(code))
        return real(path, *arguments, **keywords)

    monkeypatch.setattr(os, "open", refuse)
    with pytest.raises(ResourceError, match=remedy):
        load_data(folder)


def test_a_damaged_cache_is_built_again(folder):
    os.truncate(load_data(folder).inputs.filename, 100)
    np.testing.assert_array_equal(load_data(folder).inputs[0], RGB)


def test_a_killed_preparation_leaves_nothing_that_looks_whole(folder, decoded):
    program = "import os, sys, fondue_tf; os.fsync = lambda _: os._exit(9)"
    program += "; fondue_tf.load_data(sys.argv[1])"
    assert subprocess.run([sys.executable, "-c", program, folder]).returncode == 9
    store = Path(os.environ["TFDS_DATA_DIR"]) / "fondue"
    assert [path.suffix for path in store.iterdir() if path.is_dir()] == [".partial"]
    assert len(load_data(folder)) == len(decoded) == 3
    assert [path.suffix for path in store.iterdir() if path.is_dir()] == [""]


def test_prepare_and_a_cache_that_cannot_be_written(fondue, folder):
    code, out, _ = fondue("prepare", folder, "--data_dir=here", "--image-size=6x5", "--json")
    assert (code, out["n_train"], out["shape"]) == (0, 3, [6, 5, 3])
    assert Path(out["path"]).parent == Path("here/fondue").resolve()
    code, _, err = fondue("prepare", folder, f"--data_dir={folder}/cat/1.png")
    assert (code, "another --data_dir" in err) == (4, True)


def test_a_model_brings_new_files_to_its_own_size(folder, tmp_path):
    model = train(ModelConfig(latent_dim=2), folder, training=TrainConfig(steps=1)).model
    save(tmp_path / "new/a.png", np.full((48, 40), 70, np.uint8))
    expected = model.encode(np.full((1, 12, 10, 3), 70, np.uint8))
    np.testing.assert_allclose(model.encode(tmp_path / "new"), expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore:The images differ in depth")
@pytest.mark.parametrize("likelihood", ["components", "bernoulli"])
def test_a_file_has_the_same_latents_whatever_the_depth_of_the_others(tmp_path, likelihood):
    for number in range(30):
        image = RNG.integers(0, 65536, (12, 10), np.uint16)
        if number < 3:  # The first is also resized.
            image = np.uint8(image // 257).repeat(1 if number else 2, axis=0)
            save(tmp_path / f"shallow/{number}.png", image)
        save(tmp_path / f"both/{number:02}.png", image)
    config = ModelConfig(latent_dim=2, likelihood=likelihood, hidden_units=8)
    train(config, tmp_path / "both", training=TrainConfig(steps=1), run_dir=tmp_path / "run")
    model = load_model(tmp_path / "run")
    expected = model.encode(tmp_path / "both")[:3]
    assert expected.std(axis=0).max() > 0.01
    loaded = load_data(tmp_path / "shallow", image_size=(12, 10))
    for source in (tmp_path / "shallow", loaded, np.array(loaded.inputs)):
        np.testing.assert_allclose(model.encode(source), expected, atol=1e-4)


@pytest.mark.parametrize("fit", [ImageScaling.fit, ImageScaling.stretching])
def test_only_a_model_of_16_bits_scales_8_up(fit):
    shallow = RNG.integers(0, 256, (20, 6, 6, 1), np.uint8)
    for training in (shallow * np.uint16(257), shallow.astype(np.uint16)):
        schema = fit(load_data(training).whole())
        np.testing.assert_array_equal(schema.floats(shallow), schema.floats(training))


def test_flat_rows_fold_into_images(tmp_path):
    images = RNG.integers(0, 256, (30, 6, 5, 3), np.uint8)
    images[:, 0] = 0  # A border is constant, and must not be set aside.
    flat, planes = images.reshape(30, -1), images.transpose(0, 3, 1, 2).reshape(30, -1)
    np.testing.assert_array_equal(load_data(flat, shape=(6, 5, 3)).inputs, images, strict=True)
    np.testing.assert_array_equal(load_data(planes, shape="3,6,5").inputs, images)
    pd.DataFrame(flat).add_prefix("p").assign(label=1).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(ConfigError, match=r"needs flat rows of 90.*--exclude"):
        load_data(tmp_path / "t.csv", shape=(6, 5, 3))
    data = load_data(tmp_path / "t.csv", shape=(6, 5, 3), exclude=["label"])
    np.testing.assert_array_equal(data.inputs, images)


def test_arrays_resize_without_losing_greys():
    stripes = np.tile(np.uint8([0, 1]), (3, 600, 300))
    with pytest.raises(DataError, match="--image_size"):
        load_data(stripes)
    np.testing.assert_allclose(load_data(stripes, image_size=10).inputs, 0.5, atol=0.01)


def test_floats_beside_whole_pixels_are_refused(tmp_path):
    save(tmp_path / "a.png", np.full((4, 4), 255, np.uint8))
    tifffile.imwrite(tmp_path / "b.tif", np.ones((4, 4), np.float32))
    with pytest.raises(DataError, match="no common scale"):
        load_data(tmp_path)
