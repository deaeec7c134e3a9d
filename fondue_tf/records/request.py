"""The settings that a caller gave, and how they combine with defaults, presets and a folder's."""

import dataclasses
import zlib
from collections.abc import Sequence
from typing import Any, Self, TypeVar

from fondue_tf.errors import ConfigError, check_choice
from fondue_tf.records.base import jsonable
from fondue_tf.records.presets import PRESETS
from fondue_tf.records.settings import GIVEN_VALUES, OPTIONS, Group, Settings, checked

G = TypeVar("G", bound=Group)


class Request:
    """Some settings by name, each checked. One that is None counts as not given.

    >>> settings = Request(preset="fondue_paper", steps=500).resolve("search")
    >>> settings.training.learning_rate, settings.training.steps, settings.training.epochs
    (0.0001, 500, None)
    """

    def __init__(self, **values: Any) -> None:
        self._values = {k: checked(k, v) for k, v in values.items() if v is not None}

    @classmethod
    def of(cls, argument: str, config: Group | None, kind: type[Group]) -> Self:
        """Return the settings of an argument that must be a `TrainConfig` or its like, or None."""
        if config is not None and not isinstance(config, kind):
            raise ConfigError(f"{argument} must be a {kind.__name__}; got {config!r}.")
        return cls(**config.given() if config else {})

    @classmethod
    def of_groups(cls, groups: Any) -> Self:
        """Return the setting for a column's name, or for a value for each row, which it hashes."""
        if groups is None or isinstance(groups, str):
            return cls(groups=groups)
        return cls(groups=f"{GIVEN_VALUES}{zlib.crc32(repr(list(map(str, groups))).encode())}")

    def __or__(self, other: "Request") -> "Request":
        return Request(**self._values | other._values)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def get(self, name: str) -> Any:
        """Return the value of a setting, or None if it wasn't given."""
        return self._values.get(name)

    def config(self, kind: type[G]) -> G:
        """Return the given settings of one group, as a `TrainConfig` or its like."""
        return kind(**{each.name: self.get(each.name) for each in dataclasses.fields(kind)})

    def to_dict(self) -> dict[str, Any]:
        """Return the given settings as JSON values."""
        return jsonable(self._values)

    def resolve(
        self, command: str, stored: Settings | None = None, defaults: "Request | None" = None
    ) -> Settings:
        """Fill in every setting that wasn't given.

        Args:
            command: `train`, `search` or `dimension`.
            stored: The settings of the run that is being resumed.
            defaults: What suits the data. It applies to a new run, under the preset.
        """
        settings, preset = stored or Settings(command), self.get("preset")
        if preset is not None:
            check_choice("preset", preset, PRESETS)
        if stored is None:
            settings = settings.replace(**defaults._values if defaults else {})
            settings = settings.replace(**PRESETS[preset][command] if preset else {})
        # `auto` asks for no particular value, so it yields to the folder's and to the defaults.
        chosen = {
            name: value
            for name, value in self._values.items()
            if value != "auto" or (preset and not stored)
        }
        return dataclasses.replace(settings.replace(**chosen), given=settings.given | set(chosen))


def command_line(settings: Settings, data: Sequence[str]) -> list[str]:
    """Return the words of the command that gives the options that the user chose."""
    words = ["fondue", settings.command, *data]
    for name, value in settings.to_dict().items():
        if name in settings.given and name in OPTIONS:
            text = ",".join(map(str, value)) if isinstance(value, list) else value
            switch = f"--{name}" if value else f"--no{name}"
            words.append(switch if isinstance(value, bool) else f"--{name}={text}")
    return words
