"""Python imports this as it starts. It has the process record its writes and show its stack.

Then it runs any other `sitecustomize`. That Python may be of another environment, in which the workbench is not
installed.
"""

import importlib.util
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType


def _load(file: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"workbench_{file.stem}", file)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _start() -> None:
    folder = Path(__file__).parent
    sys.path[:] = [entry for entry in sys.path if entry != str(folder)]
    is_own_process = getattr(sys, "orig_argv", [])[-2:-1] in (["workbench.worker"], ["workbench.jobs.supervisor"])
    if not is_own_process:  # a run that the code starts has a record of its own
        with suppress(Exception):  # such as a Python that is too old for the hooks
            _load(folder.with_name("hooks.py")).install()
        with suppress(Exception):
            _load(folder.parents[3] / "jobs" / "worker" / "responder.py").install()
    this_module = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ModuleNotFoundError:
        sys.modules[__name__] = this_module


if __name__ == "sitecustomize":
    _start()
