"""Frozen records and their JSON form."""

import dataclasses
import functools
import math
import typing
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np


@dataclasses.dataclass(frozen=True)
class Record:
    """A frozen dataclass whose attributes are the keys of its JSON form.

    A field declared with `metadata=TRANSIENT` lives in memory only.
    """

    def to_dict(self) -> dict[str, Any]:
        """The record as JSON values, with None for NaN and infinity."""
        return {field.name: jsonable(getattr(self, field.name)) for field in self._stored()}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`. Keys that a later release added are ignored."""
        hints = _hints(cls)  # type: ignore[arg-type]
        names = [field.name for field in cls._stored() if field.name in values]
        return cls(**{name: _restore(values[name], hints[name]) for name in names})

    @classmethod
    def _stored(cls) -> list[dataclasses.Field]:
        return [field for field in dataclasses.fields(cls) if field.metadata != TRANSIENT]


@dataclasses.dataclass(frozen=True)
class SparseRecord(Record):
    """A record whose JSON form leaves out default values, since a model may hold thousands.

    Its defaults are therefore part of the file format, and must not change.
    """

    def to_dict(self) -> dict[str, Any]:
        own = (field.name for field in self._stored() if getattr(self, field.name) != field.default)
        return {name: jsonable(getattr(self, name)) for name in own}


@dataclasses.dataclass(frozen=True)
class Shown(Record):
    """A result that a notebook displays as a table, and that can draw its evidence.

    Attributes:
        load_display: Returns the module that draws results. The package sets it when imported.
    """

    load_display: ClassVar[Callable[[], Any]]

    def plot(self) -> Any:
        """Return a Matplotlib figure of the evidence."""
        return Shown.load_display().plot(self)

    def _repr_html_(self) -> str:
        return Shown.load_display().as_html(self)


TRANSIENT = {"transient": True}


def jsonable(value: Any) -> Any:
    """A value as plain lists, dicts, strings and finite numbers."""
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        return jsonable(value.tolist())
    if isinstance(value, Mapping):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


@functools.cache
def _hints(record: type) -> dict[str, Any]:
    return typing.get_type_hints(record)


def _restore(value: Any, hint: Any) -> Any:
    if isinstance(value, list):
        return tuple(_restore(item, hint) for item in value)
    if isinstance(value, dict) and (record := _record_in(hint)):
        return record.from_dict(value)
    if isinstance(value, dict):
        return {key: _restore(item, None) for key, item in value.items()}
    return value


def _record_in(hint: Any) -> type[Record] | None:
    """The record class inside a hint such as `tuple[Trial, ...] | None`."""
    if typing.get_origin(hint) is None:
        return hint if isinstance(hint, type) and issubclass(hint, Record) else None
    return next(filter(None, map(_record_in, typing.get_args(hint))), None)
