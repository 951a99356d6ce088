"""What the kernel side of all neural networks shares: their runs, and models whose outputs are computed once."""

import secrets
from pathlib import Path

from workbench import home
from workbench.checksums import checked, find_damage
from workbench.errors import SpecError
from workbench.files import Json, partial_name, stamp_of
from workbench.graphs.layout import GraphFolder
from workbench.jobs.errands import run_errand
from workbench.jobs.job import Request
from workbench.model import MANIFEST, Model
from workbench.model_run import ModelRun, Resources
from workbench.rules import Rule
from workbench.units import memory_argument, show_bytes

EPOCHS = Rule("Passes over the training data; all are run unless patience is given", int, 1)
LR = Rule("The learning rate", float, above=True)
LR_DECAY = Rule("The learning rate falls linearly over the epochs", bool)
PATIENCE = Rule("Stop after this many epochs without a better validation figure", int, 1)
SEED = Rule("Seed of every random choice", int)


def completed(chosen: Json, given: Json) -> Json:
    """Settings with nothing left open. Given epochs are all run, unless patience is given too."""
    return {"seed": secrets.randbelow(10**6), **chosen, **({"patience": None} if "epochs" in given else {}), **given}


def checked_request(params: Json, resources: Resources, remedy: str) -> Request:
    if (need := params["estimate"]) > (room := resources.room):
        raise SpecError(
            f"This run needs about {show_bytes(need)} of memory, and {show_bytes(room)} is all that it may use. "
            f"Nothing was started. If the machine has room, pass {memory_argument(need)}; or {remedy}.",
            cause="out_of_memory",
        )
    return resources.request(params, need, [])


class NetworkRun(ModelRun):
    _safe_lr = 0.01

    def _replan(self, params: Json, changes: Json, resources: Resources) -> Request:
        rules = {"epochs": EPOCHS, "patience": PATIENCE, "lr": LR}
        checked = {
            name: value if value is None and name == "patience" else rules[name].check(name, value)
            for name, value in changes.items()
        }
        settings = {**params["settings"], **({"patience": None} if "epochs" in changes else {}), **checked}
        return checked_request({**params, "settings": settings}, resources, "start a smaller run")


class NetworkModel(Model):
    """Its vectors are the last hidden layer's."""

    def _outputs(self, data: Path) -> Json:
        """Where the network's vectors and predictions for all of some data are. A worker computes them once."""
        where = {**self._where, "graph": str(data), "beside": str(self._beside)}
        written, size = stamp_of(checked(self._paths["model"] / MANIFEST)), GraphFolder(data).num_entities * 2048
        target = home.cached("outputs", where, written, size=size)
        if not target.is_dir() or find_damage(target, (MANIFEST, "vectors.npy", "predictions.npy")):
            staged = str(partial_name(target))
            request = Request({**where, "staged": staged, "target": str(target)}, scratch=[staged])
            run_errand("infer", "The prediction", request)
        return {"graph": str(data), "model": str(target)}

    @property
    def _vectors_at(self) -> Json:
        return self._outputs(self._graph.path)
