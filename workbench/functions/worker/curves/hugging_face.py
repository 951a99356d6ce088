"""A callback for each of Hugging Face's Trainers in a worker."""

from types import ModuleType
from typing import Any

from workbench.functions.worker.curves.recorder import Recorder, metrics_in, recording


def watch(module: ModuleType) -> None:
    """Given `transformers.trainer`."""
    module.DEFAULT_CALLBACKS.append(type("WorkbenchCurves", (Hooks, module.TrainerCallback), {}))


class Hooks:
    def __reduce__(self) -> tuple[type, tuple[()]]:
        """In another process, it is a callback that does nothing."""
        return type(self).__bases__[1], ()

    def on_train_begin(self, *_: object, **__: object) -> None:
        _set_hooked(True)

    def on_train_end(self, *_: object, **__: object) -> None:
        _set_hooked(False)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: object) -> None:
        _advance(state)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: object) -> None:
        _take(state, logs or {})


@recording
def _set_hooked(recorder: Recorder, is_hooked: bool) -> None:
    recorder.is_hooked = is_hooked


@recording
def _advance(recorder: Recorder, state: Any) -> None:
    recorder.advance(state.global_step, state.max_steps, "steps")


@recording
def _take(recorder: Recorder, state: Any, logs: dict[str, Any]) -> None:
    metrics = {name: value for name, value in metrics_in(logs).items() if not name.endswith("_per_second")}
    is_summary = "train_runtime" in logs
    recorder.logged(metrics, is_sure=not is_summary, epoch=state.epoch, step=state.global_step)
