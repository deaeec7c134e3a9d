"""The search methods, by name."""

from collections.abc import Callable
from typing import NamedTuple

from fondue_tf.datasets import Dataset
from fondue_tf.errors import ConfigError, check_choice
from fondue_tf.models import building
from fondue_tf.records import SearchResult
from fondue_tf.records.request import Request
from fondue_tf.records.settings import Settings
from fondue_tf.search.fondue import each_size, grid, single, variable_types
from fondue_tf.search.problem import Problem
from fondue_tf.search.pruning import method as prune


class Method(NamedTuple):
    """A function from a problem to its answer, with its model and evidence.

    Attributes:
        options: Those that it reads, of the ones that not every method does.
        fixed_noise: Whether it needs a likelihood whose noise is fixed. With a learned one, spare
            latents share factors and never go idle.
        check: Refuses what the method can't do, before a folder is made.
    """

    search: Callable[[Problem], SearchResult]
    options: tuple[str, ...] = ("threshold",)
    fixed_noise: bool = True
    check: Callable[[Problem], None] = lambda problem: None


METHODS = {
    "prune": Method(prune.search, (), fixed_noise=False, check=prune.check),
    "single": Method(single.search),
    "fondue": Method(each_size.search, ("threshold", "shared_adam")),
    "variable_types": Method(variable_types.search, ("threshold", "keep_mixed")),
    "grid": Method(grid.search, ("threshold", "sizes")),
}


def defaults(data: Dataset, request: Request) -> Request:
    """Return the method that suits the data, and the likelihood that suits both."""
    is_for_fondue = "preset" in request or "threshold" in request
    usual = Request(method="single" if data.is_image and is_for_fondue else "prune")
    name = request.resolve("search", defaults=usual).search.method
    check_choice("method", name, METHODS)
    reads_pixels = request.get("architecture") not in (None, "auto", "mlp") or any(
        option in request for option in ("model", "noise_scale")
    )
    is_open = request.get("likelihood") in (None, "auto")
    if data.is_image and name == "prune" and is_open and not reads_pixels:
        request |= Request(likelihood="components")
    return usual | building.defaults(data, request, METHODS[name].fixed_noise)


def method_of(settings: Settings, request: Request) -> Method:
    """Return the method that the settings name, and refuse what it wouldn't read or can't use."""
    name, likelihood = settings.search.method, settings.model.likelihood
    for option in {each for method in METHODS.values() for each in method.options}:
        if request.get(option) and option not in METHODS[name].options:
            readers = " or ".join(
                f"`method={k}`" for k, v in METHODS.items() if option in v.options
            )
            raise ConfigError(f"`{option}` is for {readers}, not {name}. Add that, or drop it.")
    if METHODS[name].fixed_noise and "likelihood" in request and building.learns_noise(likelihood):
        raise ConfigError(
            f"`method={name}` needs a fixed noise, and would read high with "
            f"`likelihood={likelihood}`. Drop one."
        )
    return METHODS[name]
