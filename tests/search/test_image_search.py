"""`prune` on images: the answer, the model that is handed over, and its pictures."""

import re

import numpy as np
import pytest
from PIL import Image
from sklearn.decomposition import PCA

from fondue_tf import ModelConfig, evaluation, find_latent_dim, load_data, load_model, load_run
from fondue_tf.data.components import principal_components
from fondue_tf.errors import TooFewPointsError
from fondue_tf.preprocessing import restore
from fondue_tf.preprocessing.image_components import ImageComponents


def blobs(count, seed=0):
    """A spot with two factors, which takes many principal components."""
    x, y = np.random.default_rng(seed).uniform(-1.3, 1.3, (2, count, 1, 1))
    rows, columns = np.mgrid[-2:2:16j, -2:2:16j]
    return (255 * np.exp(-1.5 * ((columns - x) ** 2 + (rows - y) ** 2))).astype(np.uint8)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blobs")
    np.save(folder / "blobs.npy", blobs(1500))
    return find_latent_dim(folder / "blobs.npy", run_dir=folder / "run")


def test_it_finds_the_two_factors_and_gives_fondues_answer_beside(found):
    assert (found.status, found.method, found.likelihood) == ("ok", "prune", "components")
    assert found.latent_dim == 2 < found.linear_dim
    passed = {trial.latent_dim: trial.passed for trial in found.trials}
    assert (passed[found.fondue_dim], passed[found.fondue_dim + 1]) == (True, False)


def test_the_answer_on_few_images_is_called_an_upper_bound(found):
    assert "Take 2 as an upper bound" in found.notes[0]
    assert found.latent_dim_range[0] == 1


def test_the_saved_model_beats_pca_on_new_images_by_what_its_report_says(found):
    known, new = (blobs(1500, seed).reshape(1500, -1) / 255 for seed in (0, 1))
    pca = PCA(2).fit(known)
    ours = load_model(found.run_dir).reconstruct(blobs(1500, 1)).reshape(1500, -1) / 255
    psnr = [
        -10 * np.log10(np.mean(np.square(new - each.clip(0, 1))))
        for each in (ours, pca.inverse_transform(pca.transform(new)))
    ]
    assert psnr[0] > psnr[1] + 3
    np.testing.assert_allclose(load_run(found.run_dir).evidence()["psnr_2"], psnr, atol=1)


def test_the_report_shows_the_model_that_is_handed_over(found):
    page = (load_run(found.run_dir).path / "report.html").read_text("utf-8")
    titles = "two dimensions part|Reconstructions|Samples|Latent traversals|map of the first"
    assert re.search(titles.replace("|", ".*"), page, re.S)
    assert "redrawing from 2 latents" in page


def test_traverse_draws_a_row_for_each_latent(found, fondue):
    np.save("new.npy", blobs(3, 1))
    code, out, _ = fondue("traverse", found.run_dir, "new.npy", "--row=2", "--json")
    grid = np.asarray(Image.open(out["output"]), float)
    assert (code, out["n_rows"]) == (0, 18)
    for row in np.array_split(grid, 2):  # The spot moves from where it was.
        assert np.abs(row[:, :64] - row[:, -64:]).max() > 100
    assert "--row" in fondue("traverse", found.run_dir, "new.npy", "--row=3")[2]


def test_a_speck_that_no_component_sees_is_odd_and_is_named(found):
    new = blobs(200, 1)
    new[7, 0, 15] = 255
    scored = evaluation.outliers(found.model, new)
    assert (scored.score.argmax(), scored.why[7]) == (7, found.model.preprocessing.names[15])


def test_the_components_are_scikit_learns_and_survive_their_json():
    part, flat = load_data(blobs(300)).whole(), blobs(300).reshape(300, -1) / 255
    ours, theirs = principal_components(part, lambda x: x / np.float32(255), 6, 300), PCA(6)
    variances = theirs.fit(flat).explained_variance_ * 299 / 300
    np.testing.assert_allclose(ours.variances, variances, rtol=1e-3)
    np.testing.assert_allclose(np.abs(theirs.components_ @ ours.axes), np.eye(6), atol=0.01)
    schema = restore(ImageComponents.fit(part).to_config())
    np.testing.assert_allclose(schema.undo(schema.apply(part.read())), part.read(), atol=1)


@pytest.mark.parametrize("change", [lambda x: 255 - x, lambda x: 90 + x / 3, lambda x: x * 257.0])
def test_the_components_are_the_same_whatever_the_intensities(change):
    parts = [load_data(images).whole() for images in (blobs(300), change(blobs(300)))]
    usual, changed = map(ImageComponents.fit, parts)
    assert changed.noise == pytest.approx(usual.noise, rel=1e-3)
    first, second = usual.batch(parts[0]).inputs, changed.batch(parts[1]).inputs
    np.testing.assert_allclose(second @ second.T, first @ first.T, atol=1)


def test_images_of_pure_noise_have_no_structure():
    images = np.random.default_rng(0).integers(256, size=(1500, 12, 12), dtype=np.uint8)
    assert find_latent_dim(images).status == "no_structure"


def test_too_few_images_besides_their_copies_are_refused_with_that_cause():
    with pytest.raises(TooFewPointsError, match=r"10 rows besides 40 copies.*--groups=none"):
        find_latent_dim(blobs(10).repeat(5, axis=0))


@pytest.mark.slow
def test_a_hundred_views_of_a_circle_show_a_thin_surface_within_the_range(real_data):
    result = find_latent_dim(real_data("photos/teapot.npz"), seed=1)
    assert result.status == "ok"
    assert result.latent_dim_range[0] <= result.surface_dim <= 2


@pytest.mark.slow
def test_the_range_on_few_faces_reaches_their_three_factors(real_data):
    faces = np.load(real_data("photos/isomap_faces.npz"))["x"]
    result = find_latent_dim(np.random.default_rng(0).permutation(faces)[:200])
    assert result.latent_dim_range[0] <= 3 < result.latent_dim


@pytest.mark.slow
def test_a_convolutional_network_is_pruned_on_the_pixels():
    model = ModelConfig(architecture="conv", hidden_units=32)
    result = find_latent_dim(blobs(1500), model=model, max_dim=4)
    assert (result.status, result.method, result.likelihood) == ("ok", "prune", "bernoulli")
    assert result.latent_dim == result.model.latent_dim == 2
