"""The settings of a graph neural network, as a user gives them."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from workbench.errors import SpecError
from workbench.families.gnn.model import NodeModel
from workbench.models.spec import EPOCHS, PATIENCE, SEED, Spec, setting


@dataclass(frozen=True, repr=False)
class GNN(Spec[NodeModel]):
    """Settings for node classification. Those left as None are chosen from the data: see `run.settings`.

    `model` may be your own: a class or function that takes the numbers of features and of outputs, and gives a
    torch module whose `forward(x, edge_index)` returns logits, or logits and hidden vectors.

    "Small" means at most 50,000 nodes. A run samples unless one full batch fits, with at most 2 million edges.

    >>> wb.GNN("sage", fanouts=[10, 5])
    GNN(model='sage', fanouts=(10, 5))
    """

    model: str | Callable[[int, int], Any] = setting("The layers", ("gat", "sage", "gcn"), default="gat", or_code=True)
    _: KW_ONLY
    label: str | Sequence[str] | None = setting(
        "The column of classes, or several of 0 and 1", str, '"label", or the data set\'s own', listed=True
    )
    split: str | None = setting(
        "The column that says train, valid or test", str, '"split", or the one that says so; else 60%, 20% and 20%'
    )
    layers: int | None = setting("Rounds of messages", int, 2, least=1)
    hidden: int | None = setting(
        "Units in each hidden layer, over all heads", int, "64 if small, else 128; or 8 or 16 times `heads`", least=1
    )
    heads: int | None = setting(
        "Attention heads in each hidden layer of a GAT", int, "8, or fewer so as to divide `hidden`", least=1
    )
    dropout: float | None = setting("Of inputs and attention", float, "0.6 if small and sparse, else 0.1", below=1)
    weight_decay: float | None = setting("Weight of the L2 penalty", float, "0.0005 if small, else 0")
    fanouts: Sequence[int] | None = setting(
        "Neighbours sampled at each hop, with -1 for all", int, "10, if the run samples", least=-1, listed=True
    )
    batch_size: int | None = setting("Labelled nodes in each sampled batch", int, "512, if the run samples", least=1)
    loaders: int | None = setting("Processes that sample batches; with 0 the worker does", int, 0)
    directed: bool | None = setting("In a directed graph, messages go from head to tail only", bool, False)
    epochs: int | None = setting(EPOCHS, int, "500; 20 for a large, sampled graph", least=1)
    patience: int | None = setting(PATIENCE, int, "100; 5 for a large, sampled graph", least=1)
    lr: float | None = setting("Adam's learning rate", float, 0.01, above=True)
    lr_decay: bool | None = setting("The learning rate falls linearly over the epochs", bool, False)
    seed: int | None = setting(SEED, int, "random")

    def __post_init__(self) -> None:
        super().__post_init__()
        if hasattr(self.model, "state_dict") and not isinstance(self.model, type):
            raise SpecError("model= is a module that is built already. Give its class, or a function that builds it.")
        fanouts = self.fanouts
        if fanouts is not None and (not fanouts or 0 in fanouts or self.layers not in (None, len(fanouts))):
            raise SpecError(f"fanouts={self.fanouts} must give each layer a number of neighbours, or -1 for all.")
        if self.heads and self.model != "gat":
            raise SpecError('heads= belongs to model="gat". Leave it out.')
        if self.heads and self.hidden and self.hidden % self.heads:
            raise SpecError(f"hidden={self.hidden} is shared out among heads={self.heads}, so it must be a multiple.")
