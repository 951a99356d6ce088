"""Record the metrics and progress of each Lightning Trainer in a worker.

Lightning finds our callback through entry points, in pyproject.toml: one for each of its two package names.
"""

import math
from importlib import import_module
from typing import Any

from workbench.functions.worker.curves.recorder import Recorder, metrics_in, set_hooked, with_recorder
from workbench.jobs.context import Context


def for_lightning() -> list[Any]:
    return _callbacks("lightning.pytorch")


def for_pytorch_lightning() -> list[Any]:
    return _callbacks("pytorch_lightning")


def _callbacks(package: str) -> list[Any]:
    if not Context.of_this_process():
        return []
    callback_class = type("WorkbenchCurves", (Hooks, import_module(package).Callback), {})
    return [callback_class()]


class Hooks:
    """The methods of the callback. `_callbacks` combines them with the base class of the package that is in use."""

    def __init__(self) -> None:
        self.seen_metrics: dict[str, object] = {}  # Lightning keeps stale values, and makes a new tensor for a new one
        self.epoch: int | None = None
        self.step_metric_names: set[str] = set()  # these get new tensors after a validation, though they are unchanged

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Pickle as Lightning's base class, so that in another process the callback does nothing."""
        return type(self).__bases__[1], ()

    def on_fit_start(self, trainer: Any, *_: object) -> None:
        self.seen_metrics = dict(trainer.callback_metrics)
        self.epoch = None
        set_hooked(True)

    def on_train_epoch_start(self, trainer: Any, *_: object) -> None:
        _record_epoch(self, trainer)  # what the module logged at the very end of the epoch before
        self.epoch = trainer.current_epoch

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, batch: Any, index: int) -> None:
        _record_step(self, trainer, outputs, index + 1)

    def on_validation_end(self, trainer: Any, *_: object) -> None:
        _record_epoch(self, trainer)

    on_train_epoch_end = on_validation_end

    def on_train_end(self, trainer: Any, *_: object) -> None:
        _record_epoch(self, trainer)
        self.epoch = None

    def teardown(self, *_: object, **__: object) -> None:
        set_hooked(False)

    on_exception = teardown

    def take_new_metrics(self, trainer: Any) -> dict[str, float]:
        """Return the metrics that were logged since the last call."""
        current = dict(trainer.callback_metrics)
        previous = self.seen_metrics
        self.seen_metrics = current
        new = {}
        for name, value in current.items():
            is_duplicate = f"{name}_step" in current or f"{name}_epoch" in current
            if value is not previous.get(name) and not is_duplicate:
                new[name] = value
        return metrics_in(new)


@with_recorder
def _record_epoch(recorder: Recorder, hooks: Hooks, trainer: Any) -> None:
    if hooks.epoch is None:
        return
    recorder.rows.flush()
    new = hooks.take_new_metrics(trainer)
    metrics = {name: value for name, value in new.items() if name not in hooks.step_metric_names}
    recorder.add_logged(metrics, epoch=hooks.epoch)


@with_recorder
def _record_step(recorder: Recorder, hooks: Hooks, trainer: Any, outputs: Any, batches_done: int) -> None:
    metrics = hooks.take_new_metrics(trainer)
    hooks.step_metric_names |= metrics.keys()
    if not any("loss" in name for name in metrics) and isinstance(outputs, dict):
        metrics |= metrics_in({"loss": outputs.get("loss")})
    recorder.add_logged(metrics, epoch=hooks.epoch, step=trainer.global_step)

    epochs = trainer.max_epochs or 0
    if trainer.max_steps > 0:
        recorder.advance(trainer.global_step, trainer.max_steps, "steps")
    elif epochs > 0 and math.isfinite(trainer.num_training_batches):
        done = trainer.current_epoch + batches_done / trainer.num_training_batches
        recorder.advance(done, epochs, "epochs", epoch=trainer.current_epoch + 1, epochs=epochs)
