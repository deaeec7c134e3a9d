"""The methods, by name. Each takes the candidates, and the steps that a model is to have done."""

from collections.abc import Callable
from typing import TypeAlias

from fondue_tf.search.candidates import Candidates
from fondue_tf.search.methods import fondue, grid, single, variable_types
from fondue_tf.search.outcome import Outcome

Method: TypeAlias = Callable[[Candidates, int], Outcome]

METHODS: dict[str, Method] = {
    "single": single.search,
    "fondue": fondue.search,
    "variable_types": variable_types.search,
    "grid": grid.search,
}
