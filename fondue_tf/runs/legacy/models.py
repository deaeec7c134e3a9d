"""Opens the models of format 2, in which a table's model had a class of its own."""

from typing import Any

from fondue_tf.models import VAE
from fondue_tf.preprocessing import restore
from fondue_tf.runs.legacy.filling import BlendCalibration


def upgrade(config: dict[str, Any]) -> dict[str, Any]:
    """Return the config of a saved model of any format as a `VAE`'s."""
    if "schema" not in config:
        return config
    config = dict(config)
    schema, mixture = config.pop("schema"), (config["calibration"] or {}).get("latents")
    return config | {
        "input_shape": restore(schema).output_shape,
        "architecture": "mlp",
        "preprocessing": schema,
        "prior": mixture and mixture | {"size": config["latent_dim"]},
    }


def recall(model: VAE, config: dict[str, Any]) -> None:
    """Do as `VAE.recall` does, for a config of any format."""
    model.recall(upgrade(config))
    _keep_blend(model, config)


def _keep_blend(model: VAE, config: dict[str, Any]) -> None:
    """Restore the `BlendCalibration` of a format 2 table model, even one saved again since."""
    if not (model.calibration and model.preprocessing.maskable):
        return
    if "schema" in config or "input_factor" in config["calibration"]:
        model.calibration = BlendCalibration.from_dict(config["calibration"])


class _AnyVAE:
    @staticmethod
    def from_config(config: dict[str, Any]) -> VAE:
        model = VAE.from_config(upgrade(config))
        _keep_blend(model, config)
        return model


CLASSES = {"fondue_tf>TableVAE": _AnyVAE, "fondue_tf>VAE": _AnyVAE}
