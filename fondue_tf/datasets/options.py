"""The options of `load_data`, as the readers receive them."""

from dataclasses import dataclass

from fondue_tf.errors import ConfigError, check_choice

SCALES = ("none", "standard")


@dataclass(frozen=True)
class ReadOptions:
    """See `load_data`."""

    split: str | None = None
    key: str | None = None
    scale: str | None = None

    def __post_init__(self) -> None:
        if self.scale is not None:
            check_choice("scale", self.scale, SCALES)

    def refuse(self, option: str, source: str) -> None:
        """Refuse an option that would be ignored, since its user expects it to do something."""
        if getattr(self, option) is not None:
            raise ConfigError(f"--{option} doesn't apply to {source}. Leave it out.")
