"""The ONNX files of image models that were built by hand, against `encode`."""

import keras
import numpy as np
import pytest
from keras.layers import Conv2D, Flatten

from fondue_tf import VAE
from fondue_tf.errors import ConfigError
from fondue_tf.export import to_onnx

onnxruntime = pytest.importorskip("onnxruntime")

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 9, 12, 3), np.uint8)
ENCODERS = {
    "the usual": lambda: None,
    "dilated": lambda: Conv2D(2, 3, dilation_rate=2, padding="same"),
    "dilated unevenly": lambda: Conv2D(2, (2, 4), dilation_rate=(3, 1), padding="same"),
    "dilated, unpadded": lambda: Conv2D(2, 3, dilation_rate=2),
    "strided": lambda: Conv2D(2, (4, 3), strides=2, padding="same"),
}


@pytest.mark.parametrize("kind", ENCODERS)
def test_pixels_from_0_to_255_give_the_latents_of_encode(tmp_path, kind):
    keras.utils.set_random_seed(0)
    model = VAE(IMAGES.shape[1:], 2, encoder=ENCODERS[kind]())
    session = onnxruntime.InferenceSession(to_onnx(model, tmp_path / "m.onnx").output)
    latents = session.run(None, {"pixels": IMAGES.astype(np.float32)})[0]
    expected = model.encode(IMAGES)
    assert expected.std(axis=0).min() > 0.01
    np.testing.assert_allclose(latents, expected, atol=1e-3)


def test_a_flattening_in_another_order_is_refused(tmp_path):
    model = VAE(IMAGES.shape[1:], 2, encoder=Flatten(data_format="channels_first"))
    with pytest.raises(ConfigError, match="Flatten can't be exported"):
        to_onnx(model, tmp_path / "m.onnx")
