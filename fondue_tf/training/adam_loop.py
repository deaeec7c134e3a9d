"""The fast path of training: many steps of Adam in one compiled program."""

import functools
import math
from collections.abc import Callable

import keras
import numpy as np
from keras import ops

from fondue_tf import backend
from fondue_tf.backend import Tensor
from fondue_tf.models import VAE, optimizers
from fondue_tf.preprocessing import Batch
from fondue_tf.training.loop import TERMS, Loop, State, others, scope, take

# The most weights that are packed into one vector for Adam's update. With more, the copying costs
# more than it saves.
_MOST_PACKED = 200_000


class AdamLoop(Loop):
    """Trains a model that has a plain Adam, and neither a `train_step` nor a `call` of its own.

    Attributes:
        adam_start: A number of steps that is added to the optimizer's count in Adam's bias
            correction.
    """

    adam_start = 0

    @staticmethod
    def serves(model: VAE) -> bool:
        """Return whether a compiled model can be trained this way."""
        is_usual = type(model).train_step is keras.Model.train_step and type(model).call is VAE.call
        return is_usual and not model.run_eagerly and optimizers.is_plain_adam(model.optimizer)

    def variables(self) -> State:
        """Return the variables, with Adam's momentums before its velocities."""
        found = super().variables()
        slots = sorted(found.slots, key=lambda slot: slot.name.endswith("velocity"))
        return found._replace(slots=slots)

    def run(
        self, data: Batch, rows: np.ndarray, count: int, rate: np.ndarray, **controls: np.ndarray
    ) -> np.ndarray:
        if len(self.state.slots) != 2 * len(self.state.weights):  # A callback has frozen a layer.
            return super().run(data, rows, count, rate, **controls)
        adam, steps = self.model.optimizer, self.updates + 1 + np.arange(len(rows))
        counted = steps + self.adam_start
        correction = np.sqrt(1 - adam.beta_2**counted) / (1 - adam.beta_1**counted)
        values = {
            "rate": rate * float(adam.learning_rate.numpy()) * correction,
            "average_rate": np.maximum(1 - (self._decay or 0), 1 / steps),
            "momentum_rate": 1 - adam.beta_1,
            "velocity_rate": 1 - adam.beta_2,
            "epsilon": adam.epsilon,
            "penalty": getattr(adam, "penalty", 0.0),
        }
        values = {name: np.full(len(rows), each, np.float32) for name, each in values.items()}
        arguments = (
            self.state,
            data,
            rows.astype(np.int64),
            values,
            controls,
            np.full(1, count, np.int64),
        )
        self.state, totals = self._compiled(_steps, arguments)(*arguments)
        self.updates += count
        return ops.convert_to_numpy(totals)


def _steps(
    model: VAE, state: State, data: Batch, rows: Tensor, values: dict, controls: dict, count: Tensor
) -> tuple[State, Tensor]:
    # With the weights packed into one vector, Adam needs a few kernels in all, and not several for
    # each weight. It also compiles sooner.
    shapes = [tuple(weight.shape) for weight in state.weights]
    is_free = not any(variable.constraint for variable in model.trainable_variables)
    packs = is_free and rows.shape[0] > 1 and sum(map(math.prod, shapes)) <= _MOST_PACKED
    unpack = functools.partial(_unpack, shapes=shapes) if packs else list
    pack = _pack if packs else list
    adam: Callable[..., State] = functools.partial(_adam, model)
    if is_free and not model.jit_compile and not backend.prefers_xla(convolutional=True):
        # Without XLA, Adam's update makes a dozen passes over each weight, so fuse them into one.
        adam = functools.partial(backend.fused, adam)

    def step(i: Tensor, carried: tuple[State, Tensor]) -> tuple[State, Tensor]:
        (before, totals), batch = carried, take(data, rows[i])
        now, settings = keras.tree.map_structure(lambda array: array[i], (values, controls))

        def loss_of(weights: list[Tensor]) -> tuple[Tensor, tuple]:
            with scope(model, weights, before.others, **settings) as inside:
                found = model.terms(batch, training=True)
                loss = model.compute_loss(batch.inputs, None, found)
            terms = ops.stack([loss, *(ops.mean(found[name]) for name in TERMS[1:])])
            return loss, (terms, [inside.get_current_value(each) for each in others(model)])

        (terms, rest), gradients = backend.value_and_gradients(loss_of, unpack(before.weights))
        return adam(before._replace(others=rest), pack(gradients), now), totals + terms

    start = _each(state, pack), ops.zeros(len(TERMS), "float32")
    state, totals = step(0, start) if rows.shape[0] == 1 else backend.repeat(count[0], step, start)
    return _each(state, unpack), totals


def _each(state: State, function: Callable[[list], list]) -> State:
    """Apply a function to the weights, to both of Adam's moments, and to the running average."""
    half = len(state.weights)
    slots = function(state.slots[:half]) + function(state.slots[half:])
    return State(function(state.weights), state.others, slots, function(state.average))


def _pack(tensors: list[Tensor]) -> list[Tensor]:
    return tensors and [ops.concatenate([ops.reshape(tensor, (-1,)) for tensor in tensors])]


def _unpack(packed: list[Tensor], shapes: list[tuple[int, ...]]) -> list[Tensor]:
    ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
    spans = zip(ends, ends[1:], shapes, strict=False)
    return packed and [ops.reshape(packed[0][start:stop], shape) for start, stop, shape in spans]


def _adam(model: VAE, state: State, gradients: list[Tensor], values: dict[str, Tensor]) -> State:
    weights, momentums, velocities = [], [], []
    for n, weight in enumerate(state.weights):
        gradient = gradients[n] + values["penalty"] * weight
        momentum, velocity = state.slots[n], state.slots[len(gradients) + n]
        momentums.append(momentum + (gradient - momentum) * values["momentum_rate"])
        velocities.append(velocity + (gradient * gradient - velocity) * values["velocity_rate"])
        weight -= momentums[n] * values["rate"] / (ops.sqrt(velocities[n]) + values["epsilon"])
        constraint = model.trainable_variables[n].constraint
        weights.append(constraint(weight) if constraint else weight)
    pairs = zip(state.average, weights, strict=False)
    average = [old + (weight - old) * values["average_rate"] for old, weight in pairs]
    return State(weights, state.others, momentums + velocities, average)
