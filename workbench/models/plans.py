"""What a family decides before a run starts. The frame stores a plan as the run's parameters."""

import json
import secrets
from typing import Any, Required, TypedDict

from workbench.errors import SpecError
from workbench.models.spec import Spec, constant_defaults, settings_of
from workbench.store.files import Json
from workbench.units import MB, memory_argument, parse_memory, show_bytes

USUAL_ESTIMATE, SMALLER = 256 * MB, "start a smaller run"


class Plan(TypedDict, total=False):
    settings: Required[Json]  # with nothing left open
    estimate: int  # bytes of memory
    device_estimate: int  # bytes of a GPU's memory; 0 if it does not train there
    remedy: str  # that would lower the estimate
    disk: int  # bytes that the run's folder will need
    spec: Json  # as it was given, if `replan` needs that
    scratch: list[str]  # files in the run's folder that last for one attempt
    is_distributed: bool  # on a cluster, it leads tasks on all workers
    has_room_for_copy: bool  # of its tables, from which a checkpoint is written while training goes on
    validation_version: int  # of the way in which validation edges are chosen and ranked; resuming keeps it
    warning: str  # for the user, when the run starts


def plan_as_given(spec: Spec[Any], data: object, room: int, init: object) -> Plan:
    if init:
        raise SpecError(f"A {type(spec).__name__} cannot start from an earlier model. Leave init= out.")
    settings = {name: value for name, value in spec._given().items() if not callable(value)}
    return {"settings": dict.fromkeys(vars(spec)) | constant_defaults(type(spec)) | settings}


def checked_plan(plan: Any, family: str, rows: int) -> Plan:
    """With a seed and estimates in bytes, and in JSON's values. `rows` is the number of vectors in a checkpoint."""
    try:
        plan = json.loads(json.dumps(plan, default=lambda value: value.tolist()))
        seed = {"seed": random_seed()} if plan["settings"].get("seed", 0) is None else {}
    except (AttributeError, KeyError, TypeError):
        wanted = '{"settings": {...}, "estimate": "500MB"}, of numbers, text and lists'
        raise SpecError(f"The plan of the family {family!r} must give a dict such as {wanted}.") from None
    disk = plan.get("disk") or _disk_for_vectors(plan["settings"], rows)
    return plan | {
        "settings": plan["settings"] | seed,
        "estimate": parse_memory(plan.get("estimate") or USUAL_ESTIMATE),
        "disk": parse_memory(disk) if isinstance(disk, str) else disk,
    }


def disk_for_network(weights: int, moments: int, epochs: int) -> int:
    """A checkpoint has the best weights, the latest and the optimizer's moments, and stays until the next is whole."""
    return min(epochs, 2) * 4 * (2 * weights + moments) + MB


def _disk_for_vectors(settings: Json, rows: int) -> int:
    """The least for a family that does not say: the vectors of one checkpoint, and of the next while it is written."""
    dim, epochs = (value if isinstance(value := settings.get(name), int) else 1 for name in ("dim", "epochs"))
    return max(0, min(epochs, 2) * rows * 4 * dim) + MB


def replan_as_given(spec: type[Spec[Any]], params: Json, changes: Json, data: object, room: int) -> Plan:
    for name, value in changes.items():
        changes[name] = None if value is None and name == "patience" else settings_of(spec)[name].check(name, value)
    return {"settings": completed(params["settings"], changes), "estimate": params["estimate"], "remedy": SMALLER}


def all_on_the_gpu(params: Json, data: object, room: int, gpu: int) -> Json:
    """Changes to a plan for a GPU of so many bytes. Knowing no more, all that the host would hold is counted there."""
    return {"device_estimate": params["estimate"]}


def completed(chosen: Json, given: Json) -> Json:
    """Settings with nothing left open. Given epochs are all run, unless patience is given too."""
    return {**chosen, **({"patience": None} if "epochs" in given and "patience" in chosen else {}), **given}


def random_seed() -> int:
    return secrets.randbelow(10**6)


def check_fits_gpu(plan: Plan, gpu: int) -> None:
    if (need := plan["device_estimate"]) > gpu:
        raise SpecError(
            f"This run needs about {show_bytes(need)} on the GPU, which offers {show_bytes(gpu)}. Nothing was started. "
            f'Pass device="cpu"; or {plan.get("remedy", SMALLER)}.',
            cause="out_of_memory",
        )


def check_fits(plan: Plan, room: int) -> None:
    if (need := plan["estimate"]) > room:
        raise SpecError(
            f"This run needs about {show_bytes(need)} of memory, and {show_bytes(room)} is all that it may use. "
            f"Nothing was started. If the machine has room, pass {memory_argument(need)}; or "
            f"{plan.get('remedy', SMALLER)}.",
            cause="out_of_memory",
        )
