"""The search methods, by name."""

from collections.abc import Callable
from typing import NamedTuple

from fondue_tf.datasets import Dataset
from fondue_tf.errors import ConfigError, check_choice
from fondue_tf.records import SearchResult
from fondue_tf.records.settings import Settings
from fondue_tf.search.methods import fondue, grid, prune, single, variable_types
from fondue_tf.search.problem import Problem


class Method(NamedTuple):
    """A function from a problem to its answer.

    Attributes:
        options: Those that no other method takes.
        uses_gap: Whether it relies on the data's intrinsic dimension, which noise inflates.
        check: Refuses what the method can't do, before a folder is made.
    """

    search: Callable[[Problem], SearchResult]
    options: tuple[str, ...] = ()
    uses_gap: bool = True
    check: Callable[[Settings, Dataset], None] = lambda settings, data: None


METHODS = {
    "prune": Method(prune.search, uses_gap=False, check=prune.check),
    "single": Method(single.search),
    "fondue": Method(fondue.search, ("shared_adam",)),
    "variable_types": Method(variable_types.search, ("keep_mixed",)),
    "grid": Method(grid.search, ("sizes",)),
}


def method_of(settings: Settings) -> Method:
    """Return the method that the settings name, and refuse the options of another."""
    check_choice("method", settings.search.method, METHODS)
    for name, method in METHODS.items():
        for option in method.options:
            if getattr(settings.search, option) and name != settings.search.method:
                raise ConfigError(f"`{option}` is for `method={name}`. Add that, or drop it.")
    return METHODS[settings.search.method]
