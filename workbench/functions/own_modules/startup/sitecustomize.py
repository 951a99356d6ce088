"""Python imports this as it starts. It may be any Python, so this uses the standard library only."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path

IMPORTING = "workbench.functions.own_modules.importing"
FOLDER = Path(__file__).parent


def use_the_workers_copy() -> None:
    spec = spec_from_file_location(IMPORTING, FOLDER.parent / "importing.py")
    assert spec and spec.loader
    importing = sys.modules[IMPORTING] = module_from_spec(spec)
    spec.loader.exec_module(importing)
    importing.install_in_child()


def run_the_hidden_sitecustomize() -> None:
    """Import the module of the same name that Python would have found without this one."""
    sys.path[:] = [entry for entry in sys.path if Path(entry) != FOLDER]
    this_module = sys.modules.pop("sitecustomize")
    sys.modules["sitecustomize"] = import_module("sitecustomize") if find_spec("sitecustomize") else this_module


if __name__ == "sitecustomize":
    use_the_workers_copy()
    run_the_hidden_sitecustomize()
