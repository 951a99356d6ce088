"""Record what the user's code hands to TensorBoard's `SummaryWriter`, and to `log` of W&B and Trackio.

Only public functions of these libraries are wrapped, once the user's code has imported them. Each call goes to the
library first, unchanged, and is recorded if it succeeds.
"""

import sys
import threading
from collections.abc import Callable, Mapping
from functools import partial, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from workbench.functions.worker.curves.recorder import Recorder, numbers_in, with_recorder
from workbench.jobs.metric_names import split_of

STEP_NAMES = ("step", "global_step", "iter", "iteration")
LIGHTNING = ("lightning", "lightning_fabric", "pytorch_lightning")
# Hugging Face's Trainer gives its metrics to our callback too, and the writers call themselves for `add_hparams`.
IGNORED_CALLERS = ("transformers", "torch", "tensorboardX")

_thread = threading.local()


def watch_tensorboard(module: ModuleType) -> None:
    """Wrap `SummaryWriter`. `module` is `torch.utils.tensorboard` or `tensorboardX`."""
    writers = Writers(module.__name__)
    _wrap(module.SummaryWriter, "add_scalar", writers.add_scalar)
    _wrap(module.SummaryWriter, "add_scalars", writers.add_scalars)


def watch_tracker(module: ModuleType) -> None:
    """Wrap `log` of the module and of its runs. `module` is `wandb` or `trackio`."""
    tracker = Tracker(module.__name__)
    original_init = module.init

    @wraps(original_init)
    def init(*args: Any, **kwargs: Any) -> Any:
        run = original_init(*args, **kwargs)
        _record_call(tracker.start, "", (run,), {})
        # W&B replaces the module's `log` in each `init`, and a disabled run has a `log` of its own.
        _wrap(module, "log", tracker.log)
        if "log" in getattr(run, "__dict__", ()):
            _wrap(run, "log", tracker.log)
        else:
            _wrap(type(run), "log", tracker.log_of_run)
        return run

    for namespace in (vars(module), vars(sys.modules[original_init.__module__])):  # pickle looks in the second
        if namespace.get("init") is original_init:
            namespace["init"] = init
    _wrap(module, "log", tracker.log)
    _wrap(getattr(module, "Run", None), "log", tracker.log_of_run)


def _wrap(owner: object, name: str, record: Callable[..., None]) -> None:
    """Make each call of the owner's function also call `record`, with the recorder and the same arguments."""
    original = getattr(owner, name, None)
    if original is None or hasattr(original, "_workbench_records"):
        return

    @wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if getattr(_thread, "is_logging", False):  # one wrapped function has called another
            return original(*args, **kwargs)
        _thread.is_logging = True
        try:
            result = original(*args, **kwargs)
        finally:
            _thread.is_logging = False
        calling_package = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
        _record_call(record, calling_package, args, kwargs)
        return result

    vars(wrapper)["_workbench_records"] = True
    setattr(owner, name, wrapper)


@with_recorder
def _record_call(
    recorder: Recorder, record: Callable[..., None], calling_package: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> None:
    is_from_lightnings_fit = recorder.is_hooked and calling_package in LIGHTNING  # which our callback has seen
    if not is_from_lightnings_fit and calling_package not in IGNORED_CALLERS:
        record(recorder, *args, **kwargs)


class Writers:
    """Follows the `SummaryWriter`s of one library. Each `add_` method has the signature of theirs."""

    def __init__(self, library: str) -> None:
        self._library = library
        self._names: dict[tuple[str, str], str] = {}  # the curve of each (writer's folder, tag)
        self._last_steps: dict[str, float | None] = {}  # by curve
        self._folders: set[str] = set()

    def add_scalar(
        self, recorder: Recorder, writer: Any, tag: str, scalar_value: Any, global_step: Any = None, *_: Any, **__: Any
    ) -> None:
        if tag != "hp_metric":  # a placeholder that Lightning writes
            self._add(recorder, writer, {tag: scalar_value}, global_step)

    def add_scalars(
        self,
        recorder: Recorder,
        writer: Any,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: Any = None,
        *_: Any,
        **__: Any,
    ) -> None:
        values = {f"{main_tag}/{tag}": value for tag, value in tag_scalar_dict.items()}
        self._add(recorder, writer, values, global_step)

    def _add(self, recorder: Recorder, writer: Any, values: Mapping[str, Any], global_step: Any) -> None:
        step = _as_count(global_step)
        folder = str(getattr(writer, "log_dir", None) or getattr(writer, "logdir", ""))
        name_of = partial(self._name_of, recorder, folder, step)
        metrics = {name_of(tag): value for tag, value in _split_off_counters(numbers_in(values))[0].items()}
        self._last_steps |= dict.fromkeys(metrics, step)
        recorder.add_from_logger(self._library, metrics, step=step)

    def _name_of(self, recorder: Recorder, folder: str, step: float | None, tag: str) -> str:
        """Return the name of a tag's curve, which is the tag unless another writer uses it at the same time.

        A writer that comes after another, with the same tags, belongs to another fit, such as a fold.
        """
        if (folder, tag) not in self._names:
            folder_name = Path(folder).name
            is_taken = tag in self._last_steps
            if is_taken and (split_of(folder_name) or step == self._last_steps[tag]):
                self._names[folder, tag] = f"{folder_name}/{tag}"
            else:
                self._names[folder, tag] = tag
                if is_taken and folder not in self._folders:
                    recorder.rows.start_fold()
            self._folders.add(folder)
        return self._names[folder, tag]


class Tracker:
    """Follows the runs of W&B or Trackio, and counts their steps as the library does."""

    def __init__(self, library: str) -> None:
        self._library = library
        self._run: object = None
        self._step: float = 0  # of the next call that gives none
        self._counters: dict[str, float] = {}  # the epoch and step that were logged as values, since the last commit

    def start(self, recorder: Recorder, run: object) -> None:
        """Take note of a call of `init`. A second run is another fit, such as a fold."""
        if run is self._run:
            return
        if self._run is not None:
            recorder.rows.start_fold()
        self._run = run
        self._step = 0
        self._counters = {}

    def log_of_run(self, recorder: Recorder, run: object, *args: Any, **kwargs: Any) -> None:
        self.log(recorder, *args, **kwargs)

    def log(
        self, recorder: Recorder, data: Any = None, step: Any = None, commit: bool | None = None, **others: Any
    ) -> None:
        """Record a call. It has W&B's signature; Trackio calls the first argument `metrics`."""
        step = _as_count(step)
        if step is not None and step != self._step:
            self._step = step
            self._counters = {}
        metrics, counters = _split_off_counters(numbers_in(_flattened(others.get("metrics", data))))
        self._counters |= counters
        if step is None:
            recorder.add_from_logger(self._library, metrics, **{"step": self._step, **self._counters})
        else:
            recorder.add_from_logger(self._library, metrics, **{**self._counters, "step": step})

        if commit is None:  # W&B keeps the row of a given step open
            commit = step is None or self._library != "wandb"
        if commit:
            self._step += 1
            self._counters = {}


def _flattened(values: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Return the values of nested dicts under names such as `train.loss`."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat |= _flattened(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def _split_off_counters(numbers: dict[str, float]) -> tuple[dict[str, float], dict[str, float]]:
    """Return the metrics, and the `epoch` and `step` that are among the numbers under a name such as `train/epoch`."""
    metrics, counters = {}, {}
    for name, number in numbers.items():
        last_part = name.lower().rpartition("/")[2]
        if last_part == "epoch":
            counters["epoch"] = _int_if_whole(number)
        elif last_part in STEP_NAMES and (last_part == name.lower() or "train" in name.lower()):  # not `time/step`
            counters["step"] = _int_if_whole(number)
        elif not name.startswith("_"):  # these are the library's own
            metrics[name] = number
    return metrics, counters


def _as_count(step: Any) -> float | None:
    """Return a step, which may be a tensor, as a plain number, or None if it is none."""
    number = numbers_in({"step": step}).get("step")
    return None if number is None else _int_if_whole(number)


def _int_if_whole(number: float) -> float:
    return int(number) if number.is_integer() else number
