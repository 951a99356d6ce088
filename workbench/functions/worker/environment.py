"""Give the user's code what it had in the notebook or the shell: its folder and modules, logging and displays."""

import linecache
import logging
import os
import sys
import warnings
from contextlib import suppress
from typing import Any

import wrapt

from workbench.functions import main_module
from workbench.functions.own_modules import edits, importing
from workbench.functions.worker import displaying, prompts
from workbench.functions.worker.curves import bars, hugging_face, loggers
from workbench.jobs.context import Context
from workbench.store.checksums import checked, was_stored

PLOTS_BACKEND = "workbench.functions.worker.plots"
IMPORT_HOOKS = {
    "tqdm.std": bars.watch,
    "tqdm.notebook": bars.draw_as_text,
    "transformers.trainer": hugging_face.watch,
    "torch.utils.tensorboard": loggers.watch_tensorboard,
    "tensorboardX": loggers.watch_tensorboard,
    "wandb": loggers.watch_tracker,
    "trackio": loggers.watch_tracker,
    "IPython.core.display_functions": displaying.patch_ipython,
    "pdb": prompts.refuse_set_trace,
    "getpass": prompts.explain_getpass,
}
LIGHTNING_LAUNCHERS = [
    f"{package}.strategies.launchers.multiprocessing"
    for package in ("lightning.pytorch", "lightning.fabric", "pytorch_lightning", "lightning_fabric")
]


def copy_kernels_setup(context: Context) -> None:
    """Take on the kernel's working directory, modules, cell sources (for tracebacks) and log levels."""
    params = context.params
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
    main_module.replace(context.folder.classes)
    if was_stored(context.folder.modules):  # earlier releases made no copy
        importing.install(checked(context.folder.modules), context.attempt.rewritten)
    edits.check(params.get("edited_modules", {}))


def watch_libraries() -> None:
    """Arrange to capture the libraries' plots, displays and progress. None of them is imported for this."""
    os.environ["MPLBACKEND"] = f"module://{PLOTS_BACKEND}"
    os.environ.setdefault("PLOTLY_RENDERER", "plotly_mimetype")  # it would wait for a browser
    warnings.filterwarnings("ignore", r"Seems like `optimizer.step\(\)` has been overridden")  # by pickling it
    displaying.install()
    prompts.install()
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


def act_as_a_notebook() -> None:
    """Have libraries take this for an interactive session, in which `__main__` cannot be run again.

    Lightning then forks a process for each device. Unlike a kernel, a worker can also send its code to spawned ones.
    """
    sys.ps1 = ">>> "
    for module in LIGHTNING_LAUNCHERS:
        wrapt.register_post_import_hook(_ignoring_missing_attributes(_allow_spawning), module)


def act_as_a_script() -> None:
    """Undo `act_as_a_notebook`. A script can be run again, once for each device."""
    del sys.ps1


def _allow_spawning(launchers: Any) -> None:
    launchers._MultiProcessingLauncher.is_interactive_compatible = True
