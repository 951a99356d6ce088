"""The defaults for cells, which go into the spec before it is planned as any embedding is."""

from workbench.errors import SpecError
from workbench.families.cells.data import Cells
from workbench.families.embedding.plan import with_model
from workbench.families.embedding.settings import MODELS, WALKS
from workbench.families.embedding.spec import Embedding
from workbench.files import Json
from workbench.models.model import Model

EDGES_IN_A_RUN = 13_200_000  # epochs × edges, within 5 to 50 epochs


def with_defaults(spec: Embedding, cells: Cells, init: Model | None) -> Embedding:
    spec = with_model(spec, cells, init, "dot")
    if spec.model == WALKS:
        raise SpecError('"deepwalk" knows nothing of expression levels, so it does not suit cells. Leave model= out.')
    usual: Json = {"holdout": 0}
    if not spec.preset:
        has_product = (spec.comparator or MODELS[spec.model][1]) == "dot" and spec.loss in (None, "softmax")
        usual |= {"dim": 48, "epochs": min(max(round(EDGES_IN_A_RUN / cells.num_edges["train"]), 5), 50)}
        usual |= {"lr": 0.3, "lr_decay": True, "regularization": 0.2 * has_product, "all_negatives": False}
        usual |= {"batch_negatives": 50, "uniform_negatives": 50}
    return Embedding(**usual | spec._given())
