"""Adam, as the settings describe it, or the optimizer that a user compiled a model with."""

from typing import Any

import keras

from fondue_tf.backend import Tensor
from fondue_tf.errors import ConfigError
from fondue_tf.models.networks import serializable
from fondue_tf.records.request import Request
from fondue_tf.records.settings import Settings, custom

_ADAM = ("learning_rate", "adam_epsilon", "weight_decay")
_EXTRAS = ("amsgrad", "weight_decay", "clipnorm", "clipvalue", "global_clipnorm", "use_ema")


@serializable
class PenalisedAdam(keras.optimizers.Adam):
    """Adam with `penalty` times each weight added to its gradient.

    Keras's own `weight_decay` is decoupled. At the RP paper's settings it would shrink a weight by
    3e-11 of itself in a step, which float32 rounds away.
    """

    def __init__(self, penalty: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.penalty = penalty

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        super().update_step(gradient + self.penalty * variable, variable, learning_rate)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "penalty": self.penalty}


def is_plain_adam(optimizer: Any) -> bool:
    """Return whether an optimizer is Adam at a constant rate, which the compiled loop can run."""
    config = optimizer.get_config()
    extras = (*_EXTRAS, "loss_scale_factor", "gradient_accumulation_steps")
    is_adam = type(optimizer) in (keras.optimizers.Adam, PenalisedAdam)
    return is_adam and type(config["learning_rate"]) is float and not any(map(config.get, extras))


def describe(model: keras.Model) -> Request:
    """Return the settings of a compiled model's optimizer, which a call's own override."""
    if not (optimizer := model.optimizer if model.compiled else None):
        return Request()
    if not is_plain_adam(optimizer):
        return Request(optimizer=custom(optimizer))
    return Request(
        learning_rate=float(f"{optimizer.get_config()['learning_rate']:.7g}"),
        adam_epsilon=optimizer.epsilon,
        weight_decay=getattr(optimizer, "penalty", None),
    )


def prepare(model: keras.Model, settings: Settings) -> None:
    """Leave a model its optimizer if that agrees with the settings, and else give it an Adam."""
    own, training = describe(model), settings.training
    if "optimizer" in own and (given := [name for name in _ADAM if name in settings.given]):
        raise ConfigError(
            f"`{given[0]}` is for our Adam, and the model was compiled with an optimizer of its "
            "own. Set it there, or leave out one of the two."
        )
    if "optimizer" not in own and any(own.get(k) != (getattr(training, k) or None) for k in _ADAM):
        options = {"learning_rate": training.learning_rate, "epsilon": training.adam_epsilon}
        penalty = training.weight_decay
        model.compile(
            PenalisedAdam(penalty, **options) if penalty else keras.optimizers.Adam(**options)
        )
    if not model.optimizer.built:
        model.optimizer.build(model.trainable_variables)
