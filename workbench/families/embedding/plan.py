"""Plan the start and the resuming of a graph embedding. These are the functions of its `Family`.

`room` is the bytes of host memory that the run may use, and `init` is the model that it starts from, if any.
`gpu` is the bytes that it may use on a GPU.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from workbench.errors import SpecError
from workbench.families.embedding import defaults, learning_rates, sizing
from workbench.families.embedding.model import EmbeddingModel
from workbench.families.embedding.settings import DEFAULT_MODEL, OWN_EDGES, ROUNDS, WALKS, Settings
from workbench.families.embedding.spec import Embedding
from workbench.graphs.graph import Graph
from workbench.graphs.layout import GraphFolder
from workbench.models.advice import Advice
from workbench.models.model import Model
from workbench.models.plans import Plan
from workbench.store.files import Json

MUST_MATCH_INIT = ("model", "dim", "comparator", "dynamic", "bias", "global_embedding")
TAKEN_FROM_INIT = (*MUST_MATCH_INIT, "operator", "max_norm")
VALIDATION_VERSION = 2


class EmbeddingPlan(Plan, total=False):
    """A plan with the embedding's own keys. `ParsedPlan` explains them."""

    has_room_for_copy: bool
    validation_version: int


@dataclass(frozen=True)
class ParsedPlan:
    """An embedding's stored plan, parsed from JSON into typed fields. All code reads a stored plan through this."""

    settings: Settings
    spec: Embedding  # as the user gave it
    device: str  # the one to ask `choose_device` for
    warning: str
    has_room_for_copy: bool  # whether a copy of the vectors fits, to write checkpoints from while training goes on
    validation_version: int  # of the way in which validation edges are chosen and ranked; resuming keeps it

    @classmethod
    def of(cls, plan: Mapping[str, Any]) -> Self:
        """Parse a plan. The defaults stand for the keys that the plans of older releases lack."""
        settings, spec = Settings(**plan["settings"]), Embedding(**plan["spec"])
        return cls(
            settings=settings,
            spec=spec,
            device=settings.device_to_ask_for(plan.get("device", "auto"), spec.step),
            warning=plan.get("warning", ""),
            has_room_for_copy=plan.get("has_room_for_copy", False),
            validation_version=plan.get("validation_version", 1),
        )


def with_model(spec: Embedding, graph: Graph, init: Model | None, default_model: str = DEFAULT_MODEL) -> Embedding:
    """Return the spec with its model named. A warm start takes the model and its architecture from `init`."""
    given = spec._given()
    if not init:
        return Embedding(**{"model": default_model, **given})
    if not isinstance(init, EmbeddingModel) or "comparator" not in init.settings:
        raise SpecError("An embedding can start only from an earlier embedding of a graph, and init= is not one.")
    earlier = init.settings
    if (spec.model or earlier["model"]) == WALKS:
        raise SpecError(
            '"deepwalk" cannot start from an earlier model. Leave init= out; or, to train the earlier run for longer, '
            "call its resume(epochs=...)."
        )
    for name, value in given.items():
        if name in MUST_MATCH_INIT and value != earlier[name]:
            raise SpecError(f"{name}={value!r} differs from init's {earlier[name]!r}. Leave it out.")
    return Embedding(**{name: earlier[name] for name in TAKEN_FROM_INIT} | given)


def make_plan(spec: Embedding, graph: Graph, room: int, init: Model | None) -> EmbeddingPlan:
    plan = _plan_to_fit(defaults.choose(spec, graph._folder), spec, graph._folder, room)
    plan["validation_version"] = VALIDATION_VERSION
    return plan


def replan(_: object, plan: Plan, changes: Json, graph: Graph, room: int) -> EmbeddingPlan:
    """Apply the changes of a resumed run. Other settings stay as they were chosen, even if defaults have changed."""
    stored = ParsedPlan.of(plan)
    settings, spec = stored.settings, replace(stored.spec, **changes)
    # What a new run with this spec would get. That checks the changes, and gives a change to None its default.
    fresh = defaults.choose(replace(spec, seed=settings.seed, holdout=settings.holdout), graph._folder)
    changed = {name: getattr(fresh, name) for name in changes}
    if "epochs" in changes:
        changed["patience"] = fresh.patience
    if "lr" in changes and "relation_lr" not in changes and spec.relation_lr is None:
        changed["relation_lr"] = learning_rates.relation_lr_in_proportion(settings, fresh.lr)
    reasons = {name: reason for name, reason in settings.reasons.items() if name not in changed}
    return _plan_to_fit(replace(settings, **changed, reasons=reasons), spec, graph._folder, room)


def for_gpu(plan: Plan, graph: Graph, room: int, gpu: int) -> EmbeddingPlan | None:
    """Plan for a GPU, which takes the torch step and may need more partitions. Return None for a run on the CPU."""
    stored = ParsedPlan.of(plan)
    if stored.device == "cpu":
        return None
    on_gpu = _plan_to_fit(replace(stored.settings, step="torch"), stored.spec, graph._folder, room, gpu)
    on_gpu["device_estimate"] = sizing.device_estimate(Settings(**on_gpu["settings"]), graph._folder)
    # The stored step stays the run's own, so that it can resume with that on the CPU.
    on_gpu["settings"] = on_gpu["settings"] | {"step": stored.settings.step}
    return on_gpu


def advise(settings: Json) -> Advice:
    return {
        "after_diverging": learning_rates.after_diverging(settings),
        "for_a_full_gpu": "smaller batches or more partitions",
    }


def _plan_to_fit(settings: Settings, spec: Embedding, graph: GraphFolder, room: int, gpu: int = 0) -> EmbeddingPlan:
    """Plan these settings in as few partitions as fit into `room` bytes, and into `gpu` bytes unless that is 0."""
    settings, remedy = sizing.fit(settings, graph, room, spec, gpu)
    copy = sizing.copy_for_checkpoints(settings, graph, room)
    return EmbeddingPlan(
        settings=vars(settings),
        spec=vars(spec),
        estimate=sizing.memory_estimate(settings, graph) + copy,
        has_room_for_copy=bool(copy),
        warning="" if gpu else sizing.warning_on_partitions(settings, graph, room, spec),
        remedy=remedy,
        disk=sizing.disk_estimate(settings, graph),
        scratch=[OWN_EDGES, ROUNDS],
        is_distributed=settings.partitions > 1,
    )
