"""Find how many latent dimensions your data needs, then train the VAE.

The public names, which `__init__.pyi` lists, are imported on first use. So this loads no Keras.
"""

import importlib

import lazy_loader

from fondue_tf.backend import allow_memory_growth
from fondue_tf.records.base import Shown

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

allow_memory_growth()  # TensorFlow reads this when it first uses a GPU.

# Results lie under the report and must not import it, so they are handed the way to draw.
Shown.load_display = lambda: importlib.import_module("fondue_tf.report.notebook")
