"""Adam, as the settings describe it. A saved model holds its optimizer."""

from typing import Any

import keras

from fondue_tf.backend import Tensor
from fondue_tf.models.networks import serializable
from fondue_tf.records.settings import TrainingSettings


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


def adam(settings: TrainingSettings) -> keras.optimizers.Optimizer:
    """Make the optimizer that holds Adam's state in a saved model, and serves a user's `fit`."""
    options = {"learning_rate": settings.learning_rate, "epsilon": settings.adam_epsilon}
    if settings.weight_decay:
        return PenalisedAdam(settings.weight_decay, **options)
    return keras.optimizers.Adam(**options)
