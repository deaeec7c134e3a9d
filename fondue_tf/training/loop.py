"""The training loop: many steps of Adam in one compiled program, over explicit state.

Nothing that differs between two models of one shape is compiled in, so they share the program.
"""

import collections
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import keras
import numpy as np
from keras import ops

from fondue_tf import backend
from fondue_tf.backend import Tensor
from fondue_tf.datasets.preprocessing import Batch
from fondue_tf.models import VAE, building

TERMS = ("loss", "reconstruction", "kl")

# From a model, a batch and this step's values to the loss and the mean of each other term.
Objective: TypeAlias = Callable[[VAE, Batch, dict[str, Tensor]], tuple[Tensor, Tensor, Tensor]]

_MOST_PACKED = 200_000  # weights. With more, the copying costs more than it saves.
_KEPT_PROGRAMS = 64
_programs: collections.OrderedDict[tuple, Callable[..., Any]] = collections.OrderedDict()


class State(NamedTuple):
    """Everything that a step changes.

    Attributes:
        weights: The trainable variables.
        others: The other variables, among them the state of the noise.
        momentums: Adam's mean of each weight's gradient.
        velocities: Adam's mean of its square.
        average: A running average of the weights, or nothing.
    """

    weights: list[Tensor]
    others: list[Tensor]
    momentums: list[Tensor]
    velocities: list[Tensor]
    average: list[Tensor]

    def map(self, function: Callable[[list[Tensor]], list[Tensor]]) -> "State":
        """Apply a function to each list that has a tensor for each weight."""
        return State(function(self.weights), self.others, *map(function, self[2:]))


def negative_elbo(model: VAE, batch: Batch, values: dict[str, Tensor]) -> tuple[Tensor, ...]:
    """Return what `fit` would minimise, and its two terms."""
    outputs = model(batch.unwrap(), training=True)
    loss = model.compute_loss(batch.unwrap(), None, outputs)
    return loss, ops.mean(outputs["reconstruction"]), ops.mean(outputs["kl"])


class Loop:
    """Trains a compiled model. Its variables are out of date until `store` is called.

    Args:
        model: A model whose optimizer is a built Adam.
        average_decay: The part of the running average that a step keeps, or None for no average.
        objective: What to minimise.
        adam_start: The steps that the bias correction counts before the model's first.

    Attributes:
        step: The steps done, in this process and before.
    """

    def __init__(
        self,
        model: VAE,
        average_decay: float | None = None,
        objective: Any = negative_elbo,
        adam_start: int = 0,
    ) -> None:
        self._adam_start = adam_start
        self.model, self._decay, self._objective = model, average_decay, objective
        self._signature = building.signature(model)
        self._own_programs: dict[tuple, Callable[..., Any]] = {}
        self.state = State([], [], [], [], [])
        self.load()

    def load(self, fresh: bool = False) -> None:
        """Take the state from the model and its optimizer. `fresh` starts a new average."""
        optimizer = self.model.optimizer
        values = [[ops.convert_to_tensor(v.value) for v in each] for each in self._variables()]
        average = values[0] if fresh else self.state.average or values[0]
        self.state = State(*values, average if self._decay else [])  # type: ignore[call-arg]
        self.step = int(ops.convert_to_numpy(optimizer.iterations))
        self.learning_rate = float(ops.convert_to_numpy(optimizer.learning_rate))

    def store(self) -> None:
        """Put the state into the model and its optimizer."""
        for variables, values in zip(self._variables(), self.state, strict=False):
            for variable, value in zip(variables, values, strict=True):
                variable.assign(value)
        self.model.optimizer.iterations.assign(self.step)

    def run(self, data: Batch, rows: np.ndarray, count: int, **values: np.ndarray) -> np.ndarray:
        """Do `count` steps, and return the sum over them of each of `TERMS`.

        Args:
            data: Tensors that hold the rows.
            rows: The rows of each step. A new shape compiles again, so pad it past `count`.
            count: How many of those steps to do.
            values: What the objective gets at each step. `rate` scales the learning rate.
        """
        if type(self.model).train_step is not keras.Model.train_step:
            return self._run_own_step(data, rows[:count])
        optimizer, steps = self.model.optimizer, self.step + 1 + np.arange(len(rows))
        counted = steps + self._adam_start
        correction = np.sqrt(1 - optimizer.beta_2**counted) / (1 - optimizer.beta_1**counted)
        each = values | {
            "rate": values.get("rate", 1) * self.learning_rate * correction,
            "average_rate": np.maximum(1 - (self._decay or 0), 1 / steps),
            "epsilon": np.full(len(rows), optimizer.epsilon),
            "penalty": np.full(len(rows), getattr(optimizer, "penalty", 0.0)),
        }
        each = {name: np.asarray(array, np.float32) for name, array in each.items()}
        arguments = (self.state, data, rows.astype(np.int64), each, np.array([count], np.int64))
        self.state, totals = self._compiled(_steps, self._objective, arguments)(*arguments)
        self.step += count
        return ops.convert_to_numpy(totals)

    def measure(self, function: Callable[..., Any], weights: list[Tensor], *arguments: Any) -> Any:
        """Call `function(model, *arguments)`, compiled, on the model with these weights."""
        everything = (weights, self.state.others, arguments)
        found = self._compiled(_measure, function, everything)(*everything)
        return keras.tree.map_structure(ops.convert_to_numpy, found)

    def _variables(self) -> tuple[list[Any], ...]:
        model, adam = self.model, self.model.optimizer.variables[2:]  # past its step and its rate
        return model.trainable_variables, model.non_trainable_variables, adam[::2], adam[1::2]

    def _compiled(self, body: Callable, function: Callable, arguments: tuple) -> Callable[..., Any]:
        model, leaves = self.model, keras.tree.flatten(arguments)
        shapes = tuple(x if x is None else (tuple(x.shape), x.dtype) for x in leaves)
        key = (self._signature, model.jit_compile, body, function, shapes)
        programs = _programs if self._signature else self._own_programs
        if key not in programs:
            programs[key] = backend.trace(
                lambda *args: body(model, function, *args), arguments, model.jit_compile
            )
            if len(_programs) > _KEPT_PROGRAMS:
                _programs.popitem(last=False)
        return programs[key]

    def _run_own_step(self, data: Batch, rows: np.ndarray) -> np.ndarray:
        """Train a subclass that has its own `train_step`, which only Keras can run."""
        totals = np.zeros(len(TERMS))
        for each in rows:
            self.model.reset_metrics()
            logs = self.model.train_on_batch(take(data, each).unwrap(), return_dict=True)
            totals += [logs.get(name, 0.0) for name in TERMS]
        self.load(fresh=True)
        return totals


def take(data: Batch, rows: Tensor) -> Batch:
    """Return some rows of tensors."""
    return data.map(lambda tensor: ops.take(tensor, rows, axis=0))


def _scope(model: VAE, weights: list[Tensor], others: list[Tensor]) -> keras.StatelessScope:
    variables = [*model.trainable_variables, *model.non_trainable_variables]
    mapping = list(zip(variables, [*weights, *others], strict=True))
    return keras.StatelessScope(mapping, collect_losses=True)


def _measure(model: VAE, function: Callable, weights: list, others: list, arguments: tuple) -> Any:
    with _scope(model, weights, others):
        return function(model, *arguments)


def _steps(
    model: VAE,
    objective: Objective,
    state: State,
    data: Batch,
    rows: Tensor,
    values: dict[str, Tensor],
    count: Tensor,
) -> tuple[State, Tensor]:
    # Adam on one vector is a few kernels in place of several for each weight, and compiles sooner.
    shapes = [tuple(weight.shape) for weight in state.weights]
    is_free = not any(variable.constraint for variable in model.trainable_variables)
    packs = is_free and rows.shape[0] > 1 and sum(map(math.prod, shapes)) <= _MOST_PACKED
    unpack = functools.partial(_unpack, shapes=shapes) if packs else list
    pack = _pack if packs else list

    def step(i: Tensor, carried: tuple[State, Tensor]) -> tuple[State, Tensor]:
        (before, totals), batch = carried, take(data, rows[i])
        now = {name: array[i] for name, array in values.items()}

        def loss_of(weights: list[Tensor]) -> tuple[Tensor, Any]:
            with _scope(model, weights, before.others) as scope:
                terms = objective(model, batch, now)
            others = [scope.get_current_value(each) for each in model.non_trainable_variables]
            return terms[0], (ops.stack(terms), others)

        (terms, others), gradients = backend.value_and_gradients(loss_of, unpack(before.weights))
        after = _adam(model, before._replace(others=others), pack(gradients), now)
        return after, totals + terms

    start = state.map(pack), ops.zeros(len(TERMS), "float32")
    state, totals = step(0, start) if rows.shape[0] == 1 else backend.repeat(count[0], step, start)
    return state.map(unpack), totals


def _pack(tensors: list[Tensor]) -> list[Tensor]:
    return tensors and [ops.concatenate([ops.reshape(tensor, (-1,)) for tensor in tensors])]


def _unpack(packed: list[Tensor], shapes: list[tuple[int, ...]]) -> list[Tensor]:
    ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
    spans = zip(ends, ends[1:], shapes, strict=False)
    return packed and [ops.reshape(packed[0][start:stop], shape) for start, stop, shape in spans]


def _adam(model: VAE, state: State, gradients: list[Tensor], values: dict[str, Tensor]) -> State:
    adam, new = model.optimizer, State([], state.others, [], [], [])
    for n, weight in enumerate(state.weights):
        gradient = gradients[n] + values["penalty"] * weight
        momentum = state.momentums[n] + (gradient - state.momentums[n]) * (1 - adam.beta_1)
        velocity = state.velocities[n]
        velocity += (gradient * gradient - velocity) * (1 - adam.beta_2)
        weight -= momentum * values["rate"] / (ops.sqrt(velocity) + values["epsilon"])
        constraint = model.trainable_variables[n].constraint
        new.weights.append(constraint(weight) if constraint else weight)
        new.momentums.append(momentum)
        new.velocities.append(velocity)
    for old, weight in zip(state.average, new.weights, strict=False):
        new.average.append(old + (weight - old) * values["average_rate"])
    return new
