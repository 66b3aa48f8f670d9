"""Imports the libraries that only some features need."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'this needs {module}, which the {extra} extra installs: pip install ".[{extra}]"'
        ) from error
