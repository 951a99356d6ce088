"""Cells are planned as any embedding is, with defaults of their own and with room to integrate batches."""

from workbench import extras
from workbench.errors import SpecError
from workbench.families.cells.data import Cells
from workbench.families.embedding import defaults, plan
from workbench.families.embedding.settings import MODELS, WALKS
from workbench.families.embedding.spec import Embedding
from workbench.models.model import Model
from workbench.models.plans import Plan
from workbench.store.files import Json
from workbench.units import MB

EDGES_IN_A_RUN = 13_200_000  # epochs × edges, within 5 to 50 epochs
INTEGRATING_MEMORY, BYTES_FOR_A_CELL, BYTES_FOR_A_FLOAT = 150 * MB, 1500, 60


def with_defaults(spec: Embedding, cells: Cells, init: Model | None) -> Embedding:
    spec = plan.with_model(spec, cells, init, "dot")
    if spec.model == WALKS:
        raise SpecError('"deepwalk" knows nothing of expression levels, so it does not suit cells. Leave model= out.')
    usual: Json = {"holdout": 0}
    if not spec.preset:
        has_product = (spec.comparator or MODELS[spec.model or "dot"][1]) == "dot" and spec.loss in (None, "softmax")
        usual |= {"dim": 48, "epochs": min(max(round(EDGES_IN_A_RUN / cells.num_edges["train"]), 5), 50)}
        usual |= {"lr": 0.3, "lr_decay": True, "regularization": 0.2 * has_product, "all_negatives": False}
        usual |= {"batch_negatives": 50, "uniform_negatives": 50}
    return Embedding(**usual | spec._given())


def make_plan(spec: Embedding, cells: Cells, room: int, init: Model | None) -> Plan:
    more = _for_batches(cells, spec.dim or defaults.choose(spec, cells._folder).dim)
    made = plan.make_plan(spec, cells, room - more, init)
    return made | {"estimate": made["estimate"] + more}


def replan(spec: object, params: Json, changes: Json, cells: Cells, room: int) -> Plan:
    more = _for_batches(cells, params["settings"]["dim"])
    made = plan.replan(spec, params, changes, cells, room - more)
    return made | {"estimate": made["estimate"] + more}


def for_gpu(params: Json, cells: Cells, room: int, gpu: int) -> Json:
    more = _for_batches(cells, params["settings"]["dim"])
    made = plan.for_gpu(params, cells, room - more, gpu)
    return made and made | {"estimate": made["estimate"] + more}


def _for_batches(cells: Cells, dim: int) -> int:
    """The memory for integrating them, which takes all cells at once."""
    if not cells._is_study:
        return 0
    extras.require("cells", "Integrating batches")
    count, genes = cells._folder.counts
    offsets = 8 * genes * len(cells._facts["batches"])
    return INTEGRATING_MEMORY + offsets + count * (BYTES_FOR_A_CELL + BYTES_FOR_A_FLOAT * dim)
