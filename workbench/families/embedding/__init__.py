"""Graph embeddings, trained as PyTorch-BigGraph trains them."""

from workbench.errors import SpecError
from workbench.families.embedding.calls import EMBEDS
from workbench.families.embedding.model import EmbeddingModel
from workbench.families.embedding.pbg_config import convert_checkpoint
from workbench.families.embedding.plan import advise, for_gpu, make_plan, replan, with_model
from workbench.families.embedding.spec import Embedding
from workbench.graphs.graph import Graph
from workbench.models.family import Family, Format
from workbench.models.plans import Plan
from workbench.store.files import Json

NOT_PBG = "Only a graph embedding can be written for PyTorch-BigGraph. Export the vectors instead."


def _replan(spec: object, plan: Plan, changes: Json, graph: Graph, room: int) -> Plan:
    """Plan a resumed run. That of `model.embed` has no settings to change."""
    if EMBEDS not in plan:
        return replan(spec, plan, changes, graph, room)
    if changes:
        raise SpecError(
            f"This run only places new entities, so {next(iter(changes))} cannot change. To train its model further, "
            "call wb.train(model.data, init=model)."
        )
    return plan


FAMILY = Family(
    name="embedding",
    data=Graph,
    spec=Embedding,
    model=EmbeddingModel,
    trainer="workbench.families.embedding.worker.job:run",
    reader="workbench.families.embedding.worker.stored:StoredModel",
    views="workbench.families.embedding.views",
    is_default=True,
    defaults=with_model,
    plan=make_plan,
    replan=_replan,
    for_gpu=for_gpu,
    advice=advise,
    files=("relations.npy", "globals.npy"),
    resuming_files=("vector_sums.npy", "relation_sums.npy", "global_sums.npy"),
    exports={"pbg": Format("workbench.families.embedding.worker.pbg_checkpoints:write_checkpoint", refusal=NOT_PBG)},
    converters={"a PyTorch-BigGraph checkpoint folder, which has checkpoint_version.txt": convert_checkpoint},
)
