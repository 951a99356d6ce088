"""Copy the global settings of Python and its libraries, such as random states, between the kernel and a worker."""

import os
import sys
import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import wrapt

from workbench.store.files import Json

OWN_PLOT_SETTINGS = ("backend", "backend_fallback", "interactive")  # each process shows its figures in its own way
PANDAS_OPTIONS = (
    *("mode.copy_on_write", "mode.chained_assignment", "mode.use_inf_as_na"),
    *("future.infer_string", "future.no_silent_downcasting"),
    *("display.max_rows", "display.max_colwidth", "display.precision"),
)


class Setting(NamedTuple):
    """`read` and `write` take the module. A value can be compared with `==`."""

    module: str
    read: Callable[[Any], Any]
    write: Callable[[Any, Any], object]


def _read_numpy_state(random: Any) -> Any:
    if not isinstance(random.get_bit_generator(), random.MT19937):
        return None
    kind, keys, *rest = random.get_state()
    return kind, keys.tolist(), *rest


def _write_numpy_state(random: Any, state: Any) -> None:
    with suppress(ValueError):  # it has another kind of generator by now
        random.set_state(tuple(state))


def _read_plot_settings(matplotlib: Any) -> Json:
    return {name: value for name, value in dict.items(matplotlib.rcParams) if name not in OWN_PLOT_SETTINGS}


def _read_pandas_options(pandas: Any) -> Json:
    options = {}
    for name in PANDAS_OPTIONS:
        with suppress(KeyError), warnings.catch_warnings(action="ignore"):  # in some versions it is gone, or deprecated
            options[name] = pandas.get_option(name)
    return options


def _write_pandas_options(pandas: Any, options: Json) -> None:
    for name, value in _read_pandas_options(pandas).items():
        if options.get(name, value) != value:
            pandas.set_option(name, options[name])


def _add_progress_methods(pandas: Any, _: bool) -> None:
    if not hasattr(pandas.DataFrame, "progress_apply"):
        with suppress(ImportError):
            import_module("tqdm").tqdm.pandas()


def _read_numpy_errors(numpy: Any) -> Json:
    """The modes "call" and "log" need a handler, which stays in its process."""
    return {kind: mode for kind, mode in numpy.geterr().items() if mode not in ("call", "log")}


def _read_ignored_warnings(module: Any) -> list[tuple[str, Any, str, int]]:
    """A library's own category is left out, since the other process would have to import that library."""
    return [
        (getattr(message, "pattern", message or ""), category, getattr(where, "pattern", where or ""), line)
        for action, message, category, where, line in module.filters
        if action == "ignore" and getattr(category, "__module__", None) == "builtins"
    ]


def _ignore_warnings(module: Any, filters: list[tuple[str, Any, str, int]]) -> None:
    present = _read_ignored_warnings(module)
    for arguments in filters:
        if arguments not in present:
            module.filterwarnings("ignore", *arguments)


def _read_log_files(logging: Any) -> list[Json]:
    """Describe each handler that writes to a file, and say whether its logger prints as well."""
    found = []
    for name, logger in {"": logging.root, **logging.root.manager.loggerDict}.items():
        for handler in getattr(logger, "handlers", ()):
            if isinstance(handler, logging.FileHandler) and handler.baseFilename != os.devnull:
                formatter = handler.formatter or logging.Formatter()
                formats = [
                    formatter._fmt if type(formatter._style) is logging.PercentStyle else None,
                    formatter.datefmt,
                ]
                file = {"logger": name, "path": handler.baseFilename, "level": handler.level, "formats": formats}
                found.append(file | {"prints": _prints(logging, logger)})
    return found


def _prints(logging: Any, logger: Any) -> bool:
    handlers = [*logger.handlers, *logging.root.handlers]
    return any(type(handler) is logging.StreamHandler or handler is logging.lastResort for handler in handlers)


def _append_to_log_files(logging: Any, files: list[Json]) -> None:
    present = [(file["logger"], file["path"]) for file in _read_log_files(logging)]
    for file in files:
        logger = logging.getLogger(file["logger"])
        if (file["logger"], file["path"]) not in present:
            handler = logging.FileHandler(file["path"], encoding="utf-8", delay=True)
            handler.setLevel(file["level"])
            handler.setFormatter(logging.Formatter(*file["formats"]))
            logger.addHandler(handler)
        if file["prints"] and not _prints(logging, logger):
            logger.addHandler(logging.lastResort)


def _read_decimal_context(decimal: Any) -> tuple[int, str]:
    return decimal.getcontext().prec, decimal.getcontext().rounding


def _write_decimal_context(decimal: Any, values: tuple[int, str]) -> None:
    decimal.getcontext().prec, decimal.getcontext().rounding = values


def _read_determinism(torch: Any) -> tuple[int, bool, bool]:
    return torch.get_deterministic_debug_mode(), torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark


def _write_determinism(torch: Any, values: tuple[int, bool, bool]) -> None:
    mode, torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = values
    torch.set_deterministic_debug_mode(mode)


def _read_gpu_states(torch: Any) -> Any:
    return [state.tolist() for state in torch.cuda.get_rng_state_all()] if torch.cuda.is_initialized() else None


def _write_gpu_states(torch: Any, states: list[list[int]]) -> None:
    torch.cuda.set_rng_state_all([_as_bytes(torch, state) for state in states[: torch.cuda.device_count()]])


def _as_bytes(torch: Any, values: list[int]) -> Any:
    return torch.tensor(values, dtype=torch.uint8, device="cpu")


SETTINGS = {
    "recursion": Setting("sys", lambda _: sys.getrecursionlimit(), lambda _, limit: sys.setrecursionlimit(limit)),
    "warnings": Setting("warnings", _read_ignored_warnings, _ignore_warnings),
    "log files": Setting("logging", _read_log_files, _append_to_log_files),
    "decimal": Setting("decimal", _read_decimal_context, _write_decimal_context),
    "random": Setting("random", lambda random: random.getstate(), lambda random, state: random.setstate(state)),
    "numpy.random": Setting("numpy.random", _read_numpy_state, _write_numpy_state),
    "numpy's printing": Setting(
        "numpy", lambda numpy: numpy.get_printoptions(), lambda numpy, options: numpy.set_printoptions(**options)
    ),
    "numpy's errors": Setting("numpy", _read_numpy_errors, lambda numpy, modes: numpy.seterr(**modes)),
    "pandas": Setting("pandas", _read_pandas_options, _write_pandas_options),
    "tqdm in pandas": Setting(
        "pandas", lambda pandas: hasattr(pandas.DataFrame, "progress_apply") or None, _add_progress_methods
    ),
    "scikit-learn": Setting(
        "sklearn", lambda sklearn: sklearn.get_config(), lambda sklearn, config: sklearn.set_config(**config)
    ),
    "torch": Setting(
        "torch",
        lambda torch: torch.get_rng_state().tolist(),
        lambda torch, state: torch.set_rng_state(_as_bytes(torch, state)),
    ),
    "torch on GPUs": Setting("torch", _read_gpu_states, _write_gpu_states),
    "torch's dtype": Setting(
        "torch",
        lambda torch: str(torch.get_default_dtype()).removeprefix("torch."),
        lambda torch, name: torch.set_default_dtype(getattr(torch, name)),
    ),
    "torch's gradients": Setting(
        "torch", lambda torch: torch.is_grad_enabled(), lambda torch, is_enabled: torch.set_grad_enabled(is_enabled)
    ),
    "torch's determinism": Setting("torch", _read_determinism, _write_determinism),
    "matplotlib": Setting(
        "matplotlib", _read_plot_settings, lambda matplotlib, values: dict.update(matplotlib.rcParams, values)
    ),
}


MODULES = sorted({setting.module for setting in SETTINGS.values()})


def capture(modules: Collection[str] = MODULES) -> Json:
    """Return the value of each setting of these modules, as far as they are imported."""
    values = {}
    for name, setting in SETTINGS.items():
        if setting.module in modules and setting.module in sys.modules:
            values[name] = setting.read(sys.modules[setting.module])
    return {name: value for name, value in values.items() if value is not None}


def restore(values: Json, module: Any) -> None:
    """Apply those of the captured values that belong to this module."""
    for name, value in values.items():
        if SETTINGS[name].module == module.__name__:
            SETTINGS[name].write(module, value)


def restore_on_import(values: Json) -> None:
    """Apply the captured values: now for the modules that are imported, and for any other when it is."""
    for module in {SETTINGS[name].module for name in values}:
        wrapt.register_post_import_hook(partial(restore, values), module)
