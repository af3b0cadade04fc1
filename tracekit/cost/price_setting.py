"""Where `TRACEKIT_PRICES` points."""

import functools
import os

_NAME = "TRACEKIT_PRICES"
_RAW_NAME = _NAME if os.name == "nt" else _NAME.encode()


def price_setting() -> str:
    """Read for every call. `os.environ` is slow to say that a variable is unset."""
    raw = getattr(os.environ, "_data", None)
    return os.environ.get(_NAME, "") if raw is None or _RAW_NAME in raw else ""


@functools.cache
def fixed_path(setting: str) -> str:
    """Remembered, since the application may change its working folder before the file is read."""
    try:
        return os.path.abspath(os.path.expanduser(setting))
    except OSError:  # the working folder is gone
        return setting
