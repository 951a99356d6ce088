"""Plan a run on cells as any embedding, but with other defaults and with memory set aside for batch integration.

`room` is the bytes of host memory that the run may use, and `init` is the model that it starts from, if any.
`gpu` is the bytes that it may use on a GPU. A study is data whose cells come in batches, such as donors.
"""

import math

from workbench import extras
from workbench.errors import SpecError
from workbench.families.cells.data import Cells
from workbench.families.embedding import defaults
from workbench.families.embedding import plan as embedding_plan
from workbench.families.embedding.settings import MODELS, WALKS
from workbench.families.embedding.spec import Embedding
from workbench.models.model import Model
from workbench.models.plans import Plan
from workbench.store.files import Json
from workbench.units import MB

EDGES_IN_A_RUN = 13_200_000  # the default epochs × training edges, with the epochs kept from 5 to 50
REGULARIZATION = 0.2
# Bytes for integrating batches: a fixed part, and two that grow with the number of cells.
INTEGRATING_MEMORY = 150 * MB
BYTES_FOR_A_CELL = 1500
BYTES_FOR_A_DIMENSION = 60  # for each dimension of each cell's vector


def with_defaults(spec: Embedding, cells: Cells, init: Model | None) -> Embedding:
    """Fill in the defaults for cells. The embedding's planner then keeps them, as if the user had given them."""
    spec = embedding_plan.with_model(spec, cells, init, "dot")
    if spec.model == WALKS:
        raise SpecError('"deepwalk" knows nothing of expression levels, so it does not suit cells. Leave model= out.')
    for_cells: Json = {"holdout": 0}
    if not spec.preset:
        _, models_comparator = MODELS[spec.model or "dot"]
        is_softmax_of_dot_product = (spec.comparator or models_comparator) == "dot" and spec.loss in (None, "softmax")
        for_cells |= {
            "dim": 48,
            "epochs": _epochs(cells.num_edges["train"]),
            "lr": 0.3,
            "lr_decay": True,
            "regularization": REGULARIZATION,
            "all_negatives": False,
            "batch_negatives": 50,
            "uniform_negatives": 50,
        }
        if "modalities" in cells._facts:
            for_cells |= _for_modalities(cells)
        if not is_softmax_of_dot_product:
            for_cells["regularization"] = 0.0
    return Embedding(**for_cells | spec._given())


def _epochs(edges: float) -> int:
    return min(max(round(EDGES_IN_A_RUN / edges), 5), 50)


def _for_modalities(cells: Cells) -> Json:
    """Return the defaults that differ for peaks, proteins and several modalities. They follow the lead modality."""
    modalities = {modality["type"]: modality for modality in cells._facts["modalities"]}
    edges = dict.fromkeys(modalities, 0)
    for relation in cells._folder.manifest["relations"]:
        edges[cells._folder.type_names[relation["tail"]]] += relation["edges"]
    lead, total = modalities[cells._facts["lead"]], sum(edges.values())
    lead_edges = edges[lead["type"]]
    regularization = REGULARIZATION
    if lead["depth"]:  # about the largest singular value that noise has in a binary matrix of this shape
        noise = math.sqrt(cells._folder.counts[0] / lead_edges) + math.sqrt(lead["size"] / lead_edges)
        regularization = min(max(noise, 0.05), 0.3)
    # Each edge adds to its cell's penalty, whatever its weight. So many light edges must not make that stronger.
    weighty = sum(min(edges[name], 3 * modality["share"] * lead_edges) for name, modality in modalities.items())
    regularization *= math.sqrt(weighty / total)
    return {
        "epochs": _epochs(max(lead_edges, total / 3)),
        "lr": 0.6,
        "regularization": round(regularization, 3),
        "weight_power": 1.0,  # evening out the weights would undo those of the modalities
    }


def make_plan(spec: Embedding, cells: Cells, room: int, init: Model | None) -> Plan:
    reserved = _memory_for_batches(cells, spec.dim or defaults.choose(spec, cells._folder).dim)
    plan = embedding_plan.make_plan(spec, cells, room - reserved, init)
    plan["estimate"] += reserved
    return plan


def replan(spec: object, stored: Plan, changes: Json, cells: Cells, room: int) -> Plan:
    reserved = _memory_for_batches(cells, stored["settings"]["dim"])
    plan = embedding_plan.replan(spec, stored, changes, cells, room - reserved)
    plan["estimate"] += reserved
    return plan


def for_gpu(stored: Plan, cells: Cells, room: int, gpu: int) -> Plan | None:
    reserved = _memory_for_batches(cells, stored["settings"]["dim"])
    plan = embedding_plan.for_gpu(stored, cells, room - reserved, gpu)
    if plan:
        plan["estimate"] += reserved
    return plan


def _memory_for_batches(cells: Cells, dim: int) -> int:
    """Estimate the bytes for integrating the batches of a study, which takes all cells at once."""
    if not cells._is_study:
        return 0
    extras.require("cells", "Integrating batches")
    num_cells, *num_features = cells._folder.counts
    offset_bytes = 8 * sum(num_features) * len(cells._facts["batches"])  # each batch has an offset for each gene
    return INTEGRATING_MEMORY + offset_bytes + num_cells * (BYTES_FOR_A_CELL + BYTES_FOR_A_DIMENSION * dim)
