"""The sizes past which work is refused at once."""

from fondue_tf.errors import DataError

MAX_ROWS = 50_000_000
MAX_FEATURES = 100_000
MAX_PIXELS = 512 * 512
MAX_CHANNELS = 16
MAX_CATEGORIES = 500
MAX_FILES = 5_000_000
MAX_LATENTS = 1_024
MAX_FULL_LATENTS = 256
MAX_POINTS = 200_000
MAX_SEED = 2**31 - 1


def check_limit(count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse data that has more than `limit` of something."""
    if count > limit:
        raise DataError(f"The data has {count:,} {what}, and the limit is {limit:,}. {remedy}")
