"""What must not move the answer for images: their intensities, and copies of them."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

from fondue_tf import diagnose, load_data
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.dimension import estimate_dimension
from fondue_tf.records.request import Request
from fondue_tf.training.schemas import fit_schema

RETOUCHED = {
    "paler": lambda x: 90 + x * np.float32(80 / 255),
    "inverted": lambda x: 255 - x,
    "16 bits": lambda x: x.astype(np.uint16) * 257,
    "12 bits, inverted": lambda x: 4000 - x.astype(np.uint16) * 9,
    "far from 0": lambda x: x / 64 - 1000,
}


@pytest.fixture(scope="module")
def photos():
    """Smooth random pictures, of which no two are alike."""
    values = gaussian_filter(np.random.default_rng(0).normal(size=(300, 24, 24)), (0, 2.5, 2.5))
    return (100 + 300 * values).clip(0, 255).astype(np.uint8)


def resaved(images):
    def jpeg(image, quality):
        Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
        return np.asarray(Image.open(file))

    return np.array([jpeg(image, quality) for image in images for quality in (95, 80, 65, 50, 30)])


def bursts(images):
    shifts = ((0, 0), (0, 1), (1, 0), (0, -1), (-1, 0))
    return np.stack([np.roll(images, shift, (1, 2)) for shift in shifts], 1).reshape(-1, 24, 24)


def blobs(x, y, width=0.0, height=0.0):
    rows, columns = np.mgrid[-2:2:24j, -2:2:24j]
    x, y, width, height = (np.reshape(each, (-1, 1, 1)) for each in (x, y, width, height))
    return np.exp(-(((columns - x) * 2**width) ** 2) - ((rows - y) * 2**height) ** 2)


def kept(images, groups=None):
    return Splitter.of(load_data(images), 0, groups).rows


def seen(images, **settings):
    part = load_data(images).whole()
    schema = fit_schema(Request(**settings).resolve("train").model, part)
    inputs = schema.batch(part).inputs
    return schema, inputs / 255 if inputs.dtype == np.uint8 else inputs


@pytest.mark.parametrize("likelihood", ["bernoulli"])
@pytest.mark.parametrize("change", RETOUCHED.values(), ids=RETOUCHED)
def test_a_model_sees_the_same_whatever_the_intensities(photos, change, likelihood):
    images = change(photos[:60])
    (schema, inputs), (_, usual) = (seen(x, likelihood=likelihood) for x in (images, photos[:60]))
    np.testing.assert_allclose(inputs, usual, atol=0.01)
    span = np.ptp(images.astype(float))
    np.testing.assert_allclose(schema.undo(inputs)[..., 0], images, atol=span / 200)


def test_a_stamp_or_a_hot_pixel_does_not_pale_the_images(photos):
    marked = photos.astype(np.uint16)
    marked[:, 0, :4] = marked[5, 9, 9] = 65535
    assert seen(marked)[1][:, 1:].std() >= 0.95 * seen(photos)[1].std()


def test_the_presets_take_images_as_given(photos):
    pale = 200 + photos // 8
    np.testing.assert_array_equal(seen(pale, preset="fondue_paper")[1][..., 0], pale / 255)
    assert len(kept(resaved(photos[:50]), "none")) == 250


@pytest.mark.parametrize("copy", [resaved, bursts, lambda images: images.repeat(5, axis=0)])
def test_copies_count_once(photos, copy):
    order = np.random.default_rng(0).permutation(1500)
    copies = copy(photos)[order]
    originals = order[kept(copies)] // 5
    assert (len(set(originals)), len(originals)) == (300, pytest.approx(300, rel=0.1))
    found, usual = estimate_dimension(copies), estimate_dimension(photos)
    assert found.mle == pytest.approx(usual.mle, rel=0.2)
    assert found.n_duplicates == 1500 - len(originals)


def test_neighbouring_frames_count_once():
    steps = np.random.default_rng(0).normal(size=(4, 300))
    path = np.tanh(0.6 * lfilter([1], [1, -0.5], steps))
    frames = [np.interp(np.arange(3000) / 10, np.arange(300), each) for each in path]
    found, usual = (estimate_dimension(blobs(*each)) for each in (frames, path))
    assert found.mle == pytest.approx(usual.mle, rel=0.2)
    assert len(kept(blobs(*frames))) < 1500


def test_close_neighbours_are_not_copies(photos):
    rng, turn = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 360, endpoint=False)
    turntable, chance = blobs(np.cos(turn), np.sin(turn)), rng.uniform(0, 2 * np.pi, 500)
    grid = blobs(*np.mgrid[-1:1:12j, -1:1:12j, -0.5:0.5:6j].reshape(3, -1))
    for images in (photos, turntable, grid, blobs(np.cos(chance), np.sin(chance))):
        assert len(kept(images)) == len(images)
    assert len(kept(resaved((255 * turntable[::6]).astype(np.uint8)))) == 60


@pytest.mark.parametrize("objects", [1, 3])
def test_a_turntable_of_any_length_is_no_video(objects):
    for views in (72, 100, 120, 130, 180):
        turn = np.tile(np.linspace(0, 2 * np.pi, views, endpoint=False), objects)
        backdrops = np.arange(objects).repeat(views)[:, None, None]
        assert len(kept(blobs(np.cos(turn), np.sin(turn)) + backdrops)) == len(turn), views


@pytest.mark.parametrize("name", ["teapot", "coil20", "isomap_faces"])
def test_real_turntables_keep_every_view(real_data, name):
    images = np.load(real_data(f"photos/{name}.npz"))["x"]
    assert len(kept(images)) == len(images)


def test_resaved_faces_lose_their_copies_and_keep_those_that_look_alike(real_data):
    images = np.load(real_data("photos/isomap_faces.npz"))["x"]
    originals = kept(resaved(images)) // 5
    assert 0.9 * len(images) < len(set(originals)) <= len(originals) < 1.1 * len(images)


def test_an_answer_that_leaves_out_most_of_the_latents_in_use_is_withheld():
    rng, used = np.random.default_rng(0), np.arange(14) < 10
    mean = (rng.normal(size=(200, 14)).repeat(5, 0) + rng.normal(0, 1e-3, (1000, 14))) * used
    result = diagnose(mean, np.broadcast_to(-4.0 * used, mean.shape))
    assert (result.status, result.informative_dim) == ("inconclusive", 10)
