"""A plan: what a family decides before a run starts or resumes. Here are its keys, its checks and the default plans.

spec -> Family.defaults -> Family.plan -> checked_plan -> Family.for_gpu -> the run's request -> the trainer

`room` is the bytes of host memory that the run may use, and `init` is the model that it starts from, if any.
`gpu` is the bytes that it may use on a GPU.
"""

import json
import secrets
from typing import Any, Required, TypedDict

from workbench.errors import SpecError
from workbench.models.spec import Spec, constant_defaults, settings_of
from workbench.store.files import Json
from workbench.units import MB, memory_argument, parse_memory, show_bytes

DEFAULT_ESTIMATE = 256 * MB
DEFAULT_REMEDY = "start a smaller run"


class Plan(TypedDict, total=False):
    """The settings of a run and the resources that it needs, as chosen before it starts.

    It is a dict, since outside families write one and runs store it as JSON. A family may add keys of its own.
    """

    settings: Required[Json]  # with nothing left open
    spec: Json  # the settings as they were given, if the family needs them on resuming
    estimate: int  # bytes of memory
    remedy: str  # what would lower the estimate, in words
    disk: int  # bytes that the run's folder will need
    warning: str  # for the user, when the run starts
    scratch: list[str]  # files in the run's folder that are removed whenever its worker ends
    is_distributed: bool  # on a cluster, the trainer leads tasks on all workers
    device: str  # the one that the user asked for, which may be "auto". The workbench adds it
    device_estimate: int  # bytes of a GPU's memory; 0 if the run does not train there


def spec_as_given(spec: Spec[Any], data: object, init: object) -> Spec[Any]:
    """The default of `Family.defaults`."""
    return spec


def plan_as_given(spec: Spec[Any], data: object, room: int, init: object) -> Plan:
    """The default of `Family.plan`. Each setting is the given value, or else its constant default, or else None."""
    if init:
        raise SpecError(f"A {type(spec).__name__} cannot start from an earlier model. Leave init= out.")
    given = {name: value for name, value in spec._given().items() if not callable(value)}
    return {"settings": dict.fromkeys(vars(spec)) | constant_defaults(type(spec)) | given}


def replan_as_given(spec: type[Spec[Any]], plan: Plan, changes: Json, data: object, room: int) -> Plan:
    """The default of `Family.replan`. It checks the changed settings, and keeps the memory estimate."""
    checked: Json = {}
    for name, value in changes.items():
        removes_patience = name == "patience" and value is None
        checked[name] = None if removes_patience else settings_of(spec)[name].check(name, value)
    return {"settings": completed(plan["settings"], checked), "estimate": plan["estimate"], "remedy": DEFAULT_REMEDY}


def all_on_the_gpu(plan: Plan, data: object, room: int, gpu: int) -> Plan:
    """The default of `Family.for_gpu`. Knowing no more, it counts all that the host would hold on the GPU too."""
    return plan | {"device_estimate": plan["estimate"]}


def completed(defaults: Json, given: Json) -> Json:
    """Lay the given settings over the defaults. Giving `epochs` without `patience` turns early stopping off."""
    settings = dict(defaults)
    if "epochs" in given and "patience" in defaults:
        settings["patience"] = None
    return settings | given


def random_seed() -> int:
    return secrets.randbelow(10**6)


def checked_plan(answer: Any, family: str, rows: int) -> Plan:
    """Turn what `Family.plan` gave into a plan of JSON values, with a seed and with sizes in bytes.

    `rows` is the number of vectors in a checkpoint.
    """
    try:
        plan = json.loads(json.dumps(answer, default=lambda value: value.tolist()))
        needs_seed = plan["settings"].get("seed", 0) is None
    except (AttributeError, KeyError, TypeError):
        wanted = '{"settings": {...}, "estimate": "500MB"}, of numbers, text and lists'
        raise SpecError(f"The plan of the family {family!r} must give a dict such as {wanted}.") from None
    if needs_seed:
        plan["settings"]["seed"] = random_seed()
    plan["estimate"] = parse_memory(plan.get("estimate") or DEFAULT_ESTIMATE)
    disk = plan.get("disk") or _disk_for_vectors(plan["settings"], rows)
    plan["disk"] = parse_memory(disk) if isinstance(disk, str) else disk
    return plan


def _disk_for_vectors(settings: Json, rows: int) -> int:
    """Estimate the least that a run needs: the vectors of one checkpoint, and of the next while it is written."""
    dim = settings["dim"] if isinstance(settings.get("dim"), int) else 1
    epochs = settings["epochs"] if isinstance(settings.get("epochs"), int) else 1
    return max(0, min(epochs, 2) * rows * 4 * dim) + MB


def disk_for_network(weights: int, moments: int, epochs: int) -> int:
    """Estimate the bytes of a network's checkpoints, from its numbers of weights and of the optimizer's moments.

    A checkpoint has the best weights, the latest weights and the moments. It stays until the next one is complete.
    """
    return min(epochs, 2) * 4 * (2 * weights + moments) + MB


def check_fits(plan: Plan, room: int) -> None:
    """Raise SpecError if the run needs more than `room` bytes of memory."""
    need = plan["estimate"]
    if need > room:
        raise SpecError(
            f"This run needs about {show_bytes(need)} of memory, and {show_bytes(room)} is all that it may use. "
            f"Nothing was started. If the machine has room, pass {memory_argument(need)}; or {_remedy(plan)}.",
            cause="out_of_memory",
        )


def check_fits_gpu(plan: Plan, gpu: int) -> None:
    """Raise SpecError if the run needs more than `gpu` bytes on the GPU."""
    need = plan["device_estimate"]
    if need > gpu:
        raise SpecError(
            f"This run needs about {show_bytes(need)} on the GPU, which offers {show_bytes(gpu)}. Nothing was started. "
            f'Pass device="cpu"; or {_remedy(plan)}.',
            cause="out_of_memory",
        )


def _remedy(plan: Plan) -> str:
    return plan.get("remedy", DEFAULT_REMEDY)
