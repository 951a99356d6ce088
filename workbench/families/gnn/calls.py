"""The calls that the kernel makes to workers about a node classifier.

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
def infer(model: ModelFiles, search_path: list[str] | None, output: Output) -> None: ...
@in_worker("export")
def export_custom_network(
    model: ModelFiles, outputs: Path, data_files: list[str], search_path: list[str] | None, output: Output
) -> None: ...
@in_worker("inference")
def attention(model: ModelFiles, name: PlainName) -> ArrowTable: ...
@in_worker("queries")
def evaluate(outputs: ModelFiles, split: str, is_training_graph: bool) -> dict[str, float]: ...
@in_worker("queries")
def baselines(model: ModelFiles, split: str) -> dict[str, dict[str, float]]: ...
@in_worker("queries")
def predict(outputs: ModelFiles, names: list[PlainName] | None) -> ArrowTable: ...
@in_worker("queries")
def predicted_classes(outputs: ModelFiles) -> ArrowTable: ...
@in_worker("queries")
def confusion(outputs: ModelFiles, split: str) -> Matrix: ...
