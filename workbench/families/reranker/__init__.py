"""Link prediction by an embedding whose best candidates are reranked with rules that are counted from the graph."""

from dataclasses import replace

from workbench.families import embedding
from workbench.families.reranker.model import RerankerModel
from workbench.families.reranker.plan import for_gpu, make_plan, replan
from workbench.families.reranker.spec import Reranker
from workbench.models.advice import default_advice
from workbench.models.plans import spec_as_given

# Its checkpoints are an embedding's, up to the last one, which adds the file of the rules and the ranker.
FAMILY = replace(
    embedding.FAMILY,
    name="reranker",
    spec=Reranker,
    model=RerankerModel,
    trainer="workbench.families.reranker.worker.job:train",
    reader="workbench.families.reranker.worker.stored:open_checkpoint",
    views="workbench.families.reranker.views",
    is_default=False,
    defaults=spec_as_given,
    plan=make_plan,
    replan=replan,
    for_gpu=for_gpu,
    advice=default_advice,
    resuming_files=(),  # the last checkpoint has none, and the others have checksums that list them
    exports={},
    converters={},
)
