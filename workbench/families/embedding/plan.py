"""Plan the start and the resuming of a graph embedding."""

from dataclasses import replace

from workbench.errors import SpecError
from workbench.families.embedding import defaults, sizing
from workbench.families.embedding.model import EmbeddingModel
from workbench.families.embedding.settings import DEFAULT_MODEL, OWN_EDGES, ROUNDS, WALKS, Settings
from workbench.families.embedding.spec import Embedding
from workbench.graphs.graph import Graph
from workbench.graphs.layout import GraphFolder
from workbench.models.model import Model
from workbench.models.plans import Plan
from workbench.store.files import Json

SHARED_WITH_INIT = ("model", "dim", "comparator", "dynamic", "bias", "global_embedding")


def with_model(spec: Embedding, graph: Graph, init: Model | None, usual: str = DEFAULT_MODEL) -> Embedding:
    """The spec with its model named. A warm start takes the shape of `init`."""
    if init and not isinstance(init, EmbeddingModel):
        raise SpecError("An embedding can start only from an earlier embedding of a graph, and init= is not one.")
    old = init.settings if init else {}
    if old and (spec.model or old["model"]) == WALKS:
        raise SpecError(
            '"deepwalk" cannot start from an earlier model. Leave init= out; or, to train the earlier run for longer, '
            "call its resume(epochs=...)."
        )
    given: Json = {"model": usual} | {name: old[name] for name in (*SHARED_WITH_INIT, "operator", "max_norm") if old}
    for name, value in spec._given().items():
        if old and name in SHARED_WITH_INIT and value != old[name]:
            raise SpecError(f"{name}={value!r} differs from init's {old[name]!r}. Leave it out.")
    return Embedding(**given | spec._given())


def make_plan(spec: Embedding, graph: Graph, room: int, init: Model | None) -> Plan:
    return _fitted(defaults.choose(spec, graph._folder), spec, graph._folder, room) | {"validation_version": 2}


def replan(_: object, params: Json, changes: Json, graph: Graph, room: int) -> Plan:
    settings, spec = Settings(**params["settings"]), Embedding(**{**params["spec"], **changes})
    fresh = defaults.choose(replace(spec, seed=settings.seed, holdout=settings.holdout), graph._folder)
    changed = {name: getattr(fresh, name) for name in changes}
    if "epochs" in changes:
        changed["patience"] = fresh.patience
    if "lr" in changes and "relation_lr" not in changes and spec.relation_lr is None:
        changed["relation_lr"] = settings.relation_lr / settings.lr * fresh.lr
    reasons = {name: reason for name, reason in settings.reasons.items() if name not in changed}
    return _fitted(replace(settings, **changed, reasons=reasons), spec, graph._folder, room)


def for_gpu(params: Json, graph: Graph, room: int, gpu: int) -> Json:
    """A GPU takes the torch step, and may call for more partitions. On the processors it can resume with its own."""
    settings, spec = Settings(**params["settings"]), Embedding(**params["spec"])
    if settings.device_to_ask_for(params["device"], spec.step) == "cpu":
        return {}
    plan = _fitted(replace(settings, step="torch"), spec, graph._folder, room, gpu)
    on_device = sizing.device_estimate(Settings(**plan["settings"]), graph._folder)
    return {**plan, "settings": plan["settings"] | {"step": settings.step}, "device_estimate": on_device}


def _fitted(settings: Settings, spec: Embedding, graph: GraphFolder, room: int, gpu: int = 0) -> Plan:
    settings, remedy = sizing.fit(settings, graph, room, spec, gpu)
    estimate, copy = sizing.memory_estimate(settings, graph), sizing.copy_for_checkpoints(settings, graph, room)
    return Plan(
        settings=vars(settings),
        spec=vars(spec),
        estimate=estimate + copy,
        has_room_for_copy=bool(copy),
        warning="" if gpu else sizing.warning_on_partitions(settings, graph, room, spec),
        remedy=remedy,
        disk=sizing.disk_estimate(settings, graph),
        scratch=[OWN_EDGES, ROUNDS],
        is_distributed=settings.partitions > 1,
    )
