"""Graph neural networks that classify nodes or predict links."""

from pathlib import Path

from workbench.families.gnn.link_model import LinkModel
from workbench.families.gnn.model import NodeModel
from workbench.families.gnn.plan import make_plan, with_model
from workbench.families.gnn.spec import GNN
from workbench.graphs.graph import Graph
from workbench.models.family import Family
from workbench.models.model import Model, read_model_manifest
from workbench.models.networks import NETWORK_FILES, NETWORK_RESUMING_FILES


def model_of_task(graph: Path, folder: Path, beside: Path, name: str) -> Model:
    predicts_links = read_model_manifest(folder)["settings"].get("task") == "links"
    return (LinkModel if predicts_links else NodeModel)(graph, folder, beside, name)


FAMILY = Family(
    name="gnn",
    data=Graph,
    spec=GNN,
    model=model_of_task,
    trainer="workbench.families.gnn.worker.trainer:train",
    views="workbench.families.gnn.views",
    defaults=with_model,
    plan=make_plan,
    has_vectors=False,
    files=NETWORK_FILES,
    resuming_files=NETWORK_RESUMING_FILES,
)
