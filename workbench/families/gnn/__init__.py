"""Graph neural networks that classify nodes or predict links."""

from workbench.families.gnn.model import NodeModel
from workbench.families.gnn.plan import make_plan, with_model
from workbench.families.gnn.spec import GNN
from workbench.graphs.graph import Graph
from workbench.models.family import Family
from workbench.models.networks import NETWORK_FILES, NETWORK_RESUMING_FILES

FAMILY = Family(
    name="gnn",
    data=Graph,
    spec=GNN,
    model=NodeModel,
    trainer="workbench.families.gnn.worker.trainer:train",
    views="workbench.families.gnn.views",
    defaults=with_model,
    plan=make_plan,
    has_vectors=False,
    files=NETWORK_FILES,
    resuming_files=NETWORK_RESUMING_FILES,
)
