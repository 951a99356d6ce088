"""Unpickle the class or function that builds a user's own network. Nothing else in this family runs stored code."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workbench.errors import InputError
from workbench.jobs import pickling


def load_builder(inputs: Path, search_path: list[str] | None) -> Callable[[int, int], Any]:
    """Return what builds the network from its numbers of features and classes.

    inputs: the run's folder of that name, which has the pickle.
    search_path: where the kernel finds modules, which is added to `sys.path`. It is None if the code is not trusted.
    """
    if search_path is None:
        raise InputError("This model has code of its own. To run that, open it with wb.open_model(path, trust=True).")
    sys.path[:] = dict.fromkeys([*sys.path, *search_path])
    try:
        return pickling.unpack_code(inputs)["model"]
    except ModuleNotFoundError as error:
        raise InputError(
            f"This model's network needs the module {error.name!r}. Install it, or add its folder to sys.path."
        ) from None
