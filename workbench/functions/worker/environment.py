"""Give the user's code what it had in the notebook or the shell: its folder and modules, logging and displays."""

import io
import linecache
import logging
import os
import sys
import warnings
from contextlib import suppress
from multiprocessing.reduction import ForkingPickler
from types import FunctionType
from typing import Any

import cloudpickle
import wrapt

from workbench.functions.worker import displaying
from workbench.functions.worker.curves import bars, hugging_face
from workbench.jobs import pickling
from workbench.store.files import Json

PLOTS_BACKEND = "workbench.functions.worker.plots"
IMPORT_HOOKS = {
    "tqdm.std": bars.watch,
    "tqdm.notebook": bars.draw_as_text,
    "transformers.trainer": hugging_face.watch,
    "IPython.core.display_functions": displaying.patch_ipython,
}


def copy_kernels_setup(params: Json) -> None:
    """Take on the kernel's working directory, import path, cell sources (for tracebacks) and log levels."""
    with suppress(OSError):  # it may be gone by the time of a resume
        os.chdir(params["cwd"])
    sys.path[:] = dict.fromkeys([*params["path"], *sys.path])
    sys.argv[1:] = []
    for name, lines in params["sources"].items():
        linecache.cache[name] = (sum(map(len, lines)), None, lines, name)
    for name, level in params.get("log_levels", {}).items():
        logging.getLogger(name).setLevel(level)
    if params.get("log_levels") and logging.lastResort:  # not a handler, which would make `basicConfig` do nothing
        logging.lastResort.setLevel(logging.DEBUG)


def watch_libraries() -> None:
    """Arrange to capture the libraries' plots, displays and progress. None of them is imported for this."""
    os.environ["MPLBACKEND"] = f"module://{PLOTS_BACKEND}"
    os.environ.setdefault("PLOTLY_RENDERER", "plotly_mimetype")  # it would wait for a browser
    warnings.filterwarnings("ignore", r"Seems like `optimizer.step\(\)` has been overridden")  # by pickling it
    displaying.install()
    for module, hook in IMPORT_HOOKS.items():
        wrapt.register_post_import_hook(_ignoring_missing_attributes(hook), module)


def _ignoring_missing_attributes(hook: Any) -> Any:
    """Wrap a hook, so that a library that has changed can still be imported. What it prints is still parsed."""

    def guarded(module: Any) -> None:
        with suppress(AttributeError):
            hook(module)

    return guarded


def show_open_figures() -> None:
    if plots := sys.modules.get(PLOTS_BACKEND):
        with suppress(Exception):  # a figure that nobody asked for is no reason to fail
            plots.show_remaining_figures()


def send_cell_code_by_value() -> None:
    """Let spawned children, such as a DataLoader's, receive classes and functions that no module holds."""
    ForkingPickler.reducer_override = _reduce_cell_code  # type: ignore[method-assign,assignment]


def _reduce_cell_code(_: ForkingPickler, value: object) -> Any:
    if isinstance(value, type | FunctionType) and (value.__module__ == "__main__" or "<" in value.__qualname__):
        return _rebuild, (value.__name__, id(value), cloudpickle.dumps(value))
    return NotImplemented


def _rebuild(name: str, identity: int, pickled: bytes) -> object:
    """A forked child has the object itself, with the globals that its other functions see. Others get a copy."""
    inherited = getattr(sys.modules["__main__"], name, None)
    if id(inherited) == identity:
        return inherited
    send_cell_code_by_value()  # the child may send instances back
    return pickling.Unpickler(io.BytesIO(pickled)).load()
