"""Record the metrics and progress of each Hugging Face Trainer in a worker, through a callback."""

from types import ModuleType
from typing import Any

from workbench.functions.worker.curves.recorder import Recorder, metrics_in, set_hooked, with_recorder


def watch(module: ModuleType) -> None:
    """Add our callback to the default ones. `module` is `transformers.trainer`."""
    module.DEFAULT_CALLBACKS.append(type("WorkbenchCurves", (Hooks, module.TrainerCallback), {}))


class Hooks:
    """The methods of the callback. `watch` combines them with the library's base class, once that is imported."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Pickle as the library's base class, so that in another process the callback does nothing."""
        return type(self).__bases__[1], ()

    def on_train_begin(self, *_: object, **__: object) -> None:
        set_hooked(True)

    def on_train_end(self, *_: object, **__: object) -> None:
        set_hooked(False)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: object) -> None:
        _record_progress(state)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: object) -> None:
        _record_logs(state, logs or {})


@with_recorder
def _record_progress(recorder: Recorder, state: Any) -> None:
    recorder.advance(state.global_step, state.max_steps, "steps")


@with_recorder
def _record_logs(recorder: Recorder, state: Any, logs: dict[str, Any]) -> None:
    metrics = {name: value for name, value in metrics_in(logs).items() if not name.endswith("_per_second")}
    is_summary = "train_runtime" in logs  # logged once at the end, so its new names do not become curves at once
    recorder.add_logged(metrics, is_sure=not is_summary, epoch=state.epoch, step=state.global_step)
