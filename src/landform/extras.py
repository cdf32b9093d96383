"""Libraries that only some commands need."""

import importlib
from typing import Any

from landform.errors import InputError


def require(module: str, extra: str = "generate") -> Any:
    """Imports a module of an extra, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'This needs {error.name}, from the {extra} extra. In landform\'s folder, run: pip install ".[{extra}]"'
        ) from error
