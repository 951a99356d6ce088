"""The callback that Lightning adds to each Trainer in a worker, through its entry point group."""

import math
from importlib import import_module
from typing import Any

from workbench.functions.worker.curves.recorder import Recorder, metrics_in, recording
from workbench.jobs.context import Context


def for_lightning() -> list[Any]:
    return _callbacks("lightning.pytorch")


def for_pytorch_lightning() -> list[Any]:
    return _callbacks("pytorch_lightning")


def _callbacks(package: str) -> list[Any]:
    if not Context.of_this_process():
        return []
    return [type("WorkbenchCurves", (Hooks, import_module(package).Callback), {})()]


class Hooks:
    def __init__(self) -> None:
        self.taken: dict[str, object] = {}  # Lightning keeps stale values, and makes a new tensor for a fresh one
        self.epoch: int | None = None
        self.of_steps: set[str] = set()  # these are made anew after a validation, though they have not changed

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """In another process, it is a callback that does nothing."""
        return type(self).__bases__[1], ()

    def on_fit_start(self, trainer: Any, *_: object) -> None:
        self.taken, self.epoch = dict(trainer.callback_metrics), None
        _set_hooked(True)

    def on_train_epoch_start(self, trainer: Any, *_: object) -> None:
        _take(self, trainer)  # what the module logged at the very end of the epoch before
        self.epoch = trainer.current_epoch

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, batch: Any, index: int) -> None:
        _take_step(self, trainer, outputs, index + 1)

    def on_validation_end(self, trainer: Any, *_: object) -> None:
        _take(self, trainer)

    on_train_epoch_end = on_validation_end

    def on_train_end(self, trainer: Any, *_: object) -> None:
        _take(self, trainer)
        self.epoch = None

    def teardown(self, *_: object, **__: object) -> None:
        _set_hooked(False)

    on_exception = teardown

    def fresh(self, trainer: Any) -> dict[str, float]:
        now = dict(trainer.callback_metrics)
        before, self.taken = self.taken, now
        is_forked = {name for name in now if f"{name}_step" in now or f"{name}_epoch" in now}
        return metrics_in({n: value for n, value in now.items() if value is not before.get(n) and n not in is_forked})


@recording
def _set_hooked(recorder: Recorder, is_hooked: bool) -> None:
    recorder.is_hooked = is_hooked


@recording
def _take(recorder: Recorder, hooks: Hooks, trainer: Any) -> None:
    if hooks.epoch is not None:
        recorder.rows.flush()
        metrics = {name: value for name, value in hooks.fresh(trainer).items() if name not in hooks.of_steps}
        recorder.logged(metrics, epoch=hooks.epoch)


@recording
def _take_step(recorder: Recorder, hooks: Hooks, trainer: Any, outputs: Any, batches: int) -> None:
    metrics = hooks.fresh(trainer)
    hooks.of_steps |= metrics.keys()
    if not any("loss" in name for name in metrics) and isinstance(outputs, dict):
        metrics |= metrics_in({"loss": outputs.get("loss")})
    recorder.logged(metrics, epoch=hooks.epoch, step=trainer.global_step)
    if trainer.max_steps > 0:
        recorder.advance(trainer.global_step, trainer.max_steps, "steps")
    elif (epochs := trainer.max_epochs or 0) > 0 and math.isfinite(trainer.num_training_batches):
        done = trainer.current_epoch + batches / trainer.num_training_batches
        recorder.advance(done, epochs, "epochs", epoch=trainer.current_epoch + 1, epochs=epochs)
