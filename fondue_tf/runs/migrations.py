"""Reads the settings of a run of any format version.

Version 2 records which settings the user gave. For version 1 that is inferred.
"""

import dataclasses
from typing import Any

from fondue_tf.records.request import Request
from fondue_tf.records.settings import GROUP_OF, Settings


def settings_of(config: dict[str, Any]) -> Settings:
    """Return the typed settings of a `config.json`."""
    stored = {name: value for name, value in config["settings"].items() if name in GROUP_OF}
    settings = Settings(config["command"]).replace(**stored)
    given = config["given"] if "given" in config else _given_in_version_1(settings)
    return dataclasses.replace(settings, given=frozenset(given))


def _given_in_version_1(settings: Settings) -> set[str]:
    """Count what differs from the defaults as given, and what has another default since."""
    usual = Request(preset=settings.general.preset).resolve(settings.command).to_dict()
    changed = {name for name, value in settings.to_dict().items() if value != usual.get(name)}
    return changed | {"preset", "method", "likelihood"}
