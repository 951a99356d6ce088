"""The settings of a graph neural network, as a user gives them."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from workbench.errors import SpecError
from workbench.networks import EPOCHS, LR, LR_DECAY, PATIENCE, SEED
from workbench.rules import Rule, Spec, setting

MODEL = Rule("The kind of layer", words=("gat", "sage", "gcn"))


@dataclass(frozen=True, repr=False)
class GNN(Spec):
    """Settings for node classification. Those left as None are chosen from the data: see `run.settings`.

    `model` may be your own: a class or function that takes the numbers of features and of outputs, and gives a
    torch module whose `forward(x, edge_index)` returns logits, or logits and hidden vectors.
    """

    model: str | Callable[[int, int], Any] = "gat"
    _: KW_ONLY
    label: str | Sequence[str] | None = setting(Rule("The column of classes, or several of 0 and 1", str, listed=True))
    split: str | None = setting(Rule("The column that says train, valid or test", str))
    layers: int | None = setting(Rule("Rounds of messages", int, 1))
    hidden: int | None = setting(Rule("Units in each hidden layer, over all heads", int, 1))
    heads: int | None = setting(Rule("Attention heads in each hidden layer of a GAT", int, 1))
    dropout: float | None = setting(Rule("The share of inputs, and of attention, that is dropped", float, below=1))
    weight_decay: float | None = setting(Rule("Weight of the L2 penalty", float))
    fanouts: Sequence[int] | None = setting(Rule("Neighbours sampled at each hop; -1 is all", int, -1, listed=True))
    batch_size: int | None = setting(Rule("Labelled nodes in each sampled batch", int, 1))
    loaders: int | None = setting(Rule("Processes that sample batches; with 0 the worker does", int))
    directed: bool | None = setting(Rule("Messages go from head to tail only", bool))
    epochs: int | None = setting(EPOCHS)
    patience: int | None = setting(PATIENCE)
    lr: float | None = setting(LR)
    lr_decay: bool | None = setting(LR_DECAY)
    seed: int | None = setting(SEED)

    def __post_init__(self) -> None:
        super().__post_init__()
        if hasattr(self.model, "state_dict") and not isinstance(self.model, type):
            raise SpecError("model= is a module that is built already. Give its class, or a function that builds it.")
        if not callable(self.model):
            MODEL.check("model", self.model)
        if self.fanouts is not None and (
            not self.fanouts or 0 in self.fanouts or self.layers not in (None, len(self.fanouts))
        ):
            raise SpecError(f"fanouts={self.fanouts} must give each layer a number of neighbours, or -1 for all.")
        if self.heads and self.model != "gat":
            raise SpecError('heads= belongs to model="gat". Leave it out.')
        if self.heads and self.hidden and self.hidden % self.heads:
            raise SpecError(f"hidden={self.hidden} is shared out among heads={self.heads}, so it must be a multiple.")

    def _title(self) -> str:
        return self.model if isinstance(self.model, str) else getattr(self.model, "__name__", "a network")
