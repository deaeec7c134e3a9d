"""Trains and measures a model, one Keras step at a time, keeping the weights in a `State`.

Whatever differs between two models of one shape is passed as an argument, so they share their
compiled programs.
"""

import collections
import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from fondue_tf import backend
from fondue_tf.backend import Tensor
from fondue_tf.models import VAE
from fondue_tf.models.signature import is_ours, signature
from fondue_tf.preprocessing import Batch

TERMS = ("loss", "reconstruction", "kl")

_KEPT_PROGRAMS = 64
_programs: collections.OrderedDict[tuple, Callable[..., Any]] = collections.OrderedDict()
_programs_lock = threading.RLock()  # Folds train in threads.


class State(NamedTuple):
    """Everything that a step changes.

    Attributes:
        weights: The trainable variables.
        others: The non-trainable variables, such as the random generator's state. The model's
            controls (β, the gates and the prior's strength) aren't among them.
        slots: The optimizer's variables, without its count of steps and its rate.
        average: A running average of the weights, or an empty list if none is kept.
    """

    weights: list[Tensor]
    others: list[Tensor]
    slots: list[Tensor]
    average: list[Tensor]


class Loop:
    """A training loop that works with any optimizer and any `train_step`.

    The current weights are in `state`. The model's own may be out of date until `store` is called.

    Args:
        model: A model whose optimizer is built.
        average_decay: The part of the running average that a step keeps, or None for no average.

    Attributes:
        updates: The optimizer's count of steps.
    """

    def __init__(self, model: VAE, average_decay: float | None = None) -> None:
        self.model, self._decay, self._signature = model, average_decay, ""
        self._programs = _programs if is_ours(model) else collections.OrderedDict()
        self.state = State([], [], [], [])
        self.load()
        self._first_slots = self.state.slots

    def variables(self) -> State:
        """Return the variables whose values the state holds."""
        model, optimizer = self.model, self.model.optimizer
        slots = [v for v in optimizer.variables if v.name not in ("iteration", "learning_rate")]
        weights = model.trainable_variables
        return State(weights, others(model), slots, weights if self._decay else [])

    def load(self, fresh: bool = False) -> None:
        """Take the state from the model and its optimizer. `fresh` starts a new average."""
        before, self._signature = self._signature, signature(self.model)
        # Keras's own train function has the old attributes compiled in, so discard it.
        if before != self._signature:
            self.model.train_function = None
        # Copy the values, since converting a TensorFlow variable gives the live variable itself.
        state = State(*([ops.copy(v.value) for v in x] for x in self.variables()))
        is_alike = not fresh and len(state.average) == len(self.state.average)
        self.state = state._replace(average=self.state.average) if is_alike else state
        self.updates = int(ops.convert_to_numpy(self.model.optimizer.iterations))

    def store(self) -> None:
        """Put the state into the model and its optimizer."""
        for variables, values in zip(self.variables()[:3], self.state, strict=False):
            for variable, value in zip(variables, values, strict=True):
                variable.assign(value)
        self.model.optimizer.iterations.assign(self.updates)

    @contextlib.contextmanager
    def exposed(self) -> Iterator[None]:
        """Update the model for a `with` block, and then load any changes to it into the state."""
        self.store()
        yield
        self.load()

    def restart(self, weights: list[Any]) -> None:
        """Go on from some earlier weights, with the optimizer as it was at first."""
        weights = [ops.convert_to_tensor(weight) for weight in weights]
        self.state = State(weights, self.state.others, self._first_slots, weights)
        self.updates = 0

    def run(
        self, data: Batch, rows: np.ndarray, count: int, rate: np.ndarray, **controls: np.ndarray
    ) -> np.ndarray:
        """Do `count` steps, and return the sum over them of each of `TERMS`.

        Args:
            data: Tensors that hold the rows.
            rows: The rows of each step. A new shape compiles again, so pad it past `count`.
            count: How many of those steps to do.
            rate: The multiplier of the learning rate at each step. Only `AdamLoop` applies it.
            controls: The value of each of the model's controls at each step.
        """
        model, totals = self.model, np.zeros(len(TERMS))
        kept = {name: variable.numpy() for name, variable in model.controls.items()}
        self.store()
        for step, some in enumerate(rows[:count]):
            for name, values in controls.items():
                model.controls[name].assign(values[step])
            model.reset_metrics()
            # A user's `train_step` expects a plain tensor, so it gets a `Batch` only if there is a
            # mask or covariates.
            batch = take(data, some)
            logs = model.train_on_batch(
                batch.inputs if batch.mask is batch.covariates else batch, return_dict=True
            )
            totals += [logs.get(name, 0.0) for name in TERMS]
        for name, value in kept.items():
            model.controls[name].assign(value)
        self.load(fresh=True)
        return totals

    def measure(self, function: Callable[..., Any], weights: list[Tensor], *arguments: Any) -> Any:
        """Call `function(model, *arguments)`, compiled, on the model with these weights."""
        everything = (weights, self.state.others, arguments)
        found = self._compiled(_measure, everything, function)(*everything)
        return keras.tree.map_structure(ops.convert_to_numpy, found)

    def _compiled(self, body: Callable, arguments: tuple, *fixed: Any) -> Callable[..., Any]:
        model, leaves, programs = self.model, keras.tree.flatten(arguments), self._programs
        shapes = tuple(x if x is None else (tuple(x.shape), x.dtype) for x in leaves)
        key = (self._signature, model.jit_compile, body, fixed, shapes)
        with _programs_lock:
            if key not in programs:
                programs[key] = backend.trace(
                    lambda *args: body(model, *fixed, *args), arguments, model.jit_compile
                )
                if len(programs) > _KEPT_PROGRAMS:
                    programs.popitem(last=False)
            return programs[key]


def take(data: Batch, rows: Tensor) -> Batch:
    """Return some rows of tensors."""
    return data.map(lambda tensor: ops.take(tensor, rows, axis=0))


def others(model: VAE) -> list[Any]:
    """Return the variables that aren't trained, without the controls."""
    controls = set(map(id, model.controls.values()))
    return [each for each in model.non_trainable_variables if id(each) not in controls]


def scope(model: VAE, weights: list, rest: list, **controls: Tensor) -> keras.StatelessScope:
    """Return a scope in which the model's variables have these values."""
    variables = [*model.trainable_variables, *others(model), *map(model.controls.get, controls)]
    mapping = zip(variables, [*weights, *rest, *controls.values()], strict=True)
    return keras.StatelessScope(list(mapping), collect_losses=True)


def _measure(model: VAE, function: Callable, weights: list, rest: list, arguments: tuple) -> Any:
    with scope(model, weights, rest):
        return function(model, *arguments)
