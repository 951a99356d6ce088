"""Plan a reranker: its embedding as any other, and then the memory and the edges for the ranker.

`room` is the bytes of host memory that the run may use, and `init` is the embedding that it reranks, if one is given.
"""

from typing import Any, TypedDict, cast

from workbench.errors import SpecError
from workbench.families.embedding import plan as embedding_plan
from workbench.families.embedding.graph_statistics import GraphStatistics
from workbench.families.embedding.spec import Embedding
from workbench.families.reranker.spec import Reranker
from workbench.graphs.graph import Graph
from workbench.graphs.layout import GraphFolder
from workbench.models.family import family_for
from workbench.models.model import Model
from workbench.models.plans import Plan, random_seed
from workbench.models.spec import constant_defaults
from workbench.store.checksums import CHECKSUMS
from workbench.store.files import Json, read_json
from workbench.units import MB, counted

FEWEST_EDGES = 10  # to fit the ranker on
MOST_HELD_OUT = 10_000
MOST_DESCRIBED = 3_000_000  # candidates, on all the shortlists that the ranker is fitted on
# Bytes that fitting needs.
BASE_MEMORY = 450 * MB  # the libraries, the rules, and the threads' room
BYTES_FOR_A_CANDIDATE = 150
BYTES_FOR_AN_EDGE = 50
BYTES_FOR_AN_ENTITY = 100  # apart from its vector


class RankerSettings(TypedDict):
    """What a plan has under "reranker", and a model's manifest too. The embedding's settings are the plan's own."""

    candidates: int
    path_length: int | None  # None leaves it to the worker
    seed: int
    is_split_by_pair: bool  # whether no pair of entities among the validation edges could be joined in training


def make_plan(spec: Reranker, graph: Graph, room: int, init: Model | None) -> Plan:
    if family_for(graph).name != "embedding":
        raise SpecError("A reranker predicts the links of a graph, and this is other data. Leave the spec out.")
    folder = graph._folder
    seed = random_seed() if spec.seed is None else spec.seed
    if "valid" in folder.num_edges and spec.holdout:
        raise SpecError("This graph has validation edges, which the ranker is fitted on. Leave holdout= out.")
    if init:
        _check_init(spec, folder, init)
        plan = Plan(settings=init._manifest["settings"] | {"epochs": 1}, disk=_size_of(init))
        is_holdout_by_pair = init._manifest.get("reranker", {}).get("is_split_by_pair", True)
    else:
        embedding = Embedding(seed=seed, holdout=None if "valid" in folder.num_edges else _holdout(spec, folder))
        plan = embedding_plan.make_plan(embedding_plan.with_model(embedding, graph, None), graph, room, None)
        plan["disk"] += plan["disk"] // 2  # for the last checkpoint, beside the embedding's best and latest
        is_holdout_by_pair = bool(folder.manifest["time"])
    if _fitted_edges(plan, folder) < FEWEST_EDGES:
        raise SpecError(_explain_too_few_edges(folder, init))
    own = RankerSettings(
        candidates=spec.candidates or constant_defaults(Reranker)["candidates"],
        path_length=spec.path_length,
        seed=seed,
        is_split_by_pair=folder.is_valid_by_pair if "valid" in folder.num_edges else is_holdout_by_pair,
    )
    return _with_room_for_the_ranker(cast(Plan, {**plan, "reranker": own}), folder)


def replan(_: object, stored: Plan, changes: Json, graph: Graph, room: int) -> Plan:
    if not _trains_an_embedding(stored):
        return stored
    plan = stored | embedding_plan.replan(Embedding, stored, changes, graph, room)
    return _with_room_for_the_ranker(plan, graph._folder)


def for_gpu(stored: Plan, graph: Graph, room: int, gpu: int) -> Plan | None:
    """Plan the embedding for a GPU, where it would use one. The ranker never does."""
    on_gpu = embedding_plan.for_gpu(stored, graph, room, gpu) if _trains_an_embedding(stored) else None
    return on_gpu and _with_room_for_the_ranker(stored | on_gpu, graph._folder)


def ranker_settings(plan: Any) -> RankerSettings:
    return cast(RankerSettings, plan["reranker"])


def _trains_an_embedding(plan: Plan) -> bool:
    return "spec" in plan


def _fitted_edges(plan: Plan, graph: GraphFolder) -> int:
    return graph.num_edges.get("valid") or plan["settings"]["holdout"]


def _holdout(spec: Reranker, graph: GraphFolder) -> int:
    """A bipartite graph spares no more than for an embedding, since rules add too little there to make up for more."""
    edges = graph.num_edges["train"]
    share = edges // (50 if GraphStatistics.of(graph).is_bipartite else 20)
    return spec.holdout or min(max(share, min(edges // 10, 500)), MOST_HELD_OUT)


def _check_init(spec: Reranker, graph: GraphFolder, init: Model) -> None:
    if init.family.name not in ("embedding", "reranker"):
        raise SpecError("A reranker starts from an embedding of a graph, and init= is not one. Leave init= out.")
    if spec.holdout:
        raise SpecError(
            "The ranker is fitted on edges that the embedding has not trained on, so only that can hold them out. "
            "Leave out holdout=, or init=."
        )
    if not _is_same_graph(graph, init.data._folder):
        raise SpecError(
            "init= was trained on another graph, or on other splits. Pass its own graph, as in "
            "wb.train(model.data, wb.Reranker(), init=model); or leave init= out, and an embedding is trained first."
        )


def _is_same_graph(first: GraphFolder, second: GraphFolder) -> bool:
    """Compare the checksums of the entities and edges, since an export has a copy of its graph."""
    if first.path == second.path:
        return True
    names = ["entities.parquet", *(first.edges_file(split).name for split in {*first.num_edges, *second.num_edges})]
    ours, theirs = (read_json(folder.path / CHECKSUMS) for folder in (first, second))
    return all(name in ours and ours[name] == theirs.get(name) for name in names)


def _explain_too_few_edges(graph: GraphFolder, init: Model | None) -> str:
    problem = f"The ranker needs at least {FEWEST_EDGES} edges to be fitted on"
    if "valid" in graph.num_edges:
        found = counted(graph.num_edges["valid"], "validation edge")
        return f"{problem}, and this graph has {found}. Read it with more, or without valid=."
    if init:
        return f"{problem}, which init= has not trained on. Leave init= out, and the run holds out its own."
    return f"{problem}, and {counted(graph.num_edges['train'], 'edge')} cannot spare them. Use wb.Embedding()."


def _size_of(init: Model) -> int:
    return sum(file.stat().st_size for file in init._files.folder.iterdir() if file.is_file()) + 30 * MB


def _with_room_for_the_ranker(plan: Plan, graph: GraphFolder) -> Plan:
    """Raise the estimate to what fitting needs. It follows the embedding's training, and holds all vectors."""
    described = min(2 * _fitted_edges(plan, graph) * ranker_settings(plan)["candidates"], MOST_DESCRIBED)
    need = (
        BASE_MEMORY
        + described * BYTES_FOR_A_CANDIDATE
        + graph.num_edges["train"] * BYTES_FOR_AN_EDGE
        + graph.num_entities * (BYTES_FOR_AN_ENTITY + 4 * plan["settings"]["dim"])
    )
    if need <= plan.get("estimate", 0):
        return plan
    return plan | {"estimate": need, "remedy": "train wb.Embedding() alone, which can be partitioned"}
