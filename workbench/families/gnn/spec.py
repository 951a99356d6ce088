"""The settings of a graph neural network, as a user gives them."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from workbench.errors import SpecError
from workbench.families.embedding.spec import Embedding
from workbench.families.gnn.model import NodeModel
from workbench.graphs.layout import GraphFolder
from workbench.models.spec import EPOCHS, PATIENCE, SEED, Spec, setting


@dataclass(frozen=True, repr=False)
class GNN(Spec[NodeModel]):
    """Settings to classify nodes or predict links. Those left as None are chosen from the data: see `run.settings`.

    `model` may be your own: a class or function that takes the numbers of features and of outputs, and gives a
    torch module whose `forward(x, edge_index)` returns logits, or logits and hidden vectors.
    For links, both numbers are `hidden`, and it returns each node's vector.

    "Small" means at most 50,000 nodes. A run samples unless one full batch fits, with at most 2 million edges.
    "paths" averages along typed paths, and never samples. The manual lists the defaults that differ for links.

    >>> wb.GNN("sage", fanouts=[10, 5])
    GNN(model='sage', fanouts=(10, 5))
    """

    model: str | Callable[[int, int], Any] | None = setting(
        "The layers",
        ("gat", "sage", "gcn", "paths"),
        '"paths" for links, or with several types or relations and no `heads`, `fanouts` or `loaders`; else "gat"',
        or_code=True,
    )
    _: KW_ONLY
    task: str | None = setting("What is predicted", ("nodes", "links"), "nodes")
    label: str | Sequence[str] | None = setting(
        "The column of classes, or several of 0 and 1", str, '"label", or the data set\'s own', listed=True
    )
    split: str | None = setting(
        "The column that says train, valid or test", str, '"split", or the one that says so; else 60%, 20% and 20%'
    )
    layers: int | None = setting("Rounds of messages", int, '2; 4 for "paths" on nodes', least=1)
    hidden: int | None = setting(
        "Units in each hidden layer, over all heads",
        int,
        '64 if small, else 128, or 256 for "paths"; or 8 or 16 times `heads`',
        least=1,
    )
    heads: int | None = setting(
        "Attention heads in each hidden layer of a GAT", int, "8, or fewer so as to divide `hidden`", least=1
    )
    dropout: float | None = setting(
        "Of inputs and attention",
        float,
        '0.6 if small and sparse, else 0.1; for "paths", 0.5 if small, else 0.2',
        below=1,
    )
    weight_decay: float | None = setting("Weight of the L2 penalty", float, "0.0005 if small, else 0")
    fanouts: Sequence[int] | None = setting(
        "Neighbours sampled at each hop, with -1 for all", int, "10, if the run samples", least=-1, listed=True
    )
    batch_size: int | None = setting(
        "Labelled nodes, or edges, in each batch", int, '512, if the run samples or is "paths"', least=1
    )
    loaders: int | None = setting("Processes that sample batches; with 0 the worker does", int, 0)
    holdout: int | None = setting(
        "For links: training edges that are set aside, if the graph has no validation edges", int, "As for an embedding"
    )
    directed: bool | None = setting("In a directed graph, messages go from head to tail only", bool, False)
    epochs: int | None = setting(
        EPOCHS, int, '500; 20 for a large, sampled graph; for "paths", 200 if small, else 50', least=1
    )
    patience: int | None = setting(
        PATIENCE, int, '100; 5 for a large graph, sampled or on "paths"; 30 for a small one on "paths"', least=1
    )
    lr: float | None = setting("Adam's learning rate", float, '0.01; 0.003 for "paths" on nodes', above=True)
    lr_decay: bool | None = setting("The learning rate falls linearly over the epochs", bool, False)
    seed: int | None = setting(SEED, int, "random")

    def __post_init__(self) -> None:
        super().__post_init__()
        if hasattr(self.model, "state_dict") and not isinstance(self.model, type):
            raise SpecError("model= is a module that is built already. Give its class, or a function that builds it.")
        fanouts = self.fanouts
        if fanouts is not None and (not fanouts or 0 in fanouts or self.layers not in (None, len(fanouts))):
            raise SpecError(f"fanouts={self.fanouts} must give each layer a number of neighbours, or -1 for all.")
        if self.heads and self.model not in (None, "gat"):
            raise SpecError('heads= belongs to model="gat". Leave it out.')
        if self.heads and self.hidden and self.hidden % self.heads:
            raise SpecError(f"hidden={self.hidden} is shared out among heads={self.heads}, so it must be a multiple.")
        if self.task == "links":
            self._refuse(("label", "split", "fanouts", "loaders"), 'belongs to classifying nodes, not to task="links"')
        else:
            self._refuse(("holdout",), 'belongs to task="links"')
        if self.model == "paths":
            self._refuse(("fanouts", "loaders"), 'is for sampling neighbours, and model="paths" averages over all')

    def _refuse(self, names: Sequence[str], reason: str) -> None:
        for name in names:
            if getattr(self, name):
                raise SpecError(f"{name}= {reason}. Leave it out.")

    def _holdout(self, graph: GraphFolder) -> int:
        """Return the number of training edges to set aside. They are those that an embedding would."""
        return Embedding(holdout=self.holdout)._holdout(graph)

    def _check_trial(self, data: Any) -> None:
        if self.task == "links":
            Embedding(holdout=self.holdout)._check_trial(data)
