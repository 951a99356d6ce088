"""The calls that the kernel makes to workers about a GNN.

Each call's body is in the module of `worker/` that its decorator names. `outputs` are the vectors and predictions that
`infer` has stored for some graph. `search_path` is where the kernel finds modules, which a network that the user wrote
may need. If it is None, no stored code is run.
"""

from pathlib import Path

from workbench.data.calls import PlainName
from workbench.jobs.calls import ArrowTable, Matrix, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles


@in_worker("inference")
def infer(model: ModelFiles, search_path: list[str] | None, output: Output) -> None:
    """Store the hidden vector and the class probabilities of every node."""


@in_worker("export")
def export_custom_network(
    model: ModelFiles, outputs: Path, data_files: list[str], search_path: list[str] | None, output: Output
) -> None:
    """Export a network that the user wrote, with its vectors and predictions."""


@in_worker("inference")
def attention(model: ModelFiles, name: PlainName) -> ArrowTable:
    """Return the attention weight of each of a node's neighbours, in each layer."""


@in_worker("queries")
def evaluate(outputs: ModelFiles, split: str, is_training_graph: bool) -> dict[str, float]:
    """Return the classification metrics on a split."""


@in_worker("queries")
def baselines(model: ModelFiles, split: str) -> dict[str, dict[str, float]]:
    """Return the metrics on a split of each baseline."""


@in_worker("queries")
def predict(outputs: ModelFiles, names: list[PlainName] | None) -> ArrowTable:
    """Return a row of predictions for each named node, or for every node."""


@in_worker("queries")
def predicted_classes(outputs: ModelFiles) -> ArrowTable:
    """Return each node's predicted class, in stored order."""


@in_worker("queries")
def confusion(outputs: ModelFiles, split: str) -> Matrix:
    """Return the confusion matrix of a split."""


@in_worker("links.baselines")
def link_baselines(model: ModelFiles, split: str, k: int) -> dict[str, dict[str, list[float]]]:
    """Return what an embedding's `baselines` does, with the cosine of smoothed features among the methods."""
