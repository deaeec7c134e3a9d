"""Reads the `config.json` of a run of format 1 or 2."""

from typing import Any

from fondue_tf.records.request import Request
from fondue_tf.records.settings import GROUP_OF, Settings


def upgrade(config: dict[str, Any]) -> dict[str, Any]:
    """Return a config of any format with today's keys and meanings."""
    if config["format_version"] >= 3:
        return config
    # Those runs held out random rows, took columns and pixels as given, and counted parameters
    # otherwise.
    stored = {k: v for k, v in config["settings"].items() if k in GROUP_OF and k != "parameters"}
    given = config["given"] if "given" in config else _given_in_format_1(config["command"], stored)
    stored |= {"groups": "none", "time": "none", "derive": False, "stretch": False}
    return config | {"settings": stored, "given": given}


def keeps_no_model(config: dict[str, Any]) -> bool:
    """Return whether a run is a search that saved no model unless it was told to train one."""
    return bool(config["format_version"] == 1)


def _given_in_format_1(command: str, stored: dict[str, Any]) -> list[str]:
    """Count what differs from the defaults as given, and what has another default since."""
    usual = Request(preset=stored.get("preset")).resolve(command).to_dict()
    values = Settings(command).replace(**stored).to_dict()
    return [*(k for k, v in values.items() if v != usual.get(k)), "preset", "method", "likelihood"]
