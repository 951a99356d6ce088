"""What the kernel asks of workers about a node classifier. `outputs` are those that `infer` has stored.

`search_path` is where the kernel finds modules, for a network of the user's own. Without one, no stored code is run.
"""

from pathlib import Path

from workbench.data.calls import PlainName
from workbench.jobs.calls import ArrowTable, Matrix, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles


@in_worker("inference")
def infer(model: ModelFiles, search_path: list[str] | None, output: Output) -> None: ...
@in_worker("export")
def export_own_network(
    model: ModelFiles, outputs: Path, data: list[str], search_path: list[str] | None, output: Output
) -> None: ...
@in_worker("inference")
def attention(model: ModelFiles, name: PlainName) -> ArrowTable: ...
@in_worker("queries")
def evaluate(outputs: ModelFiles, split: str, is_own: bool) -> dict[str, float]: ...
@in_worker("queries")
def baselines(model: ModelFiles, split: str) -> dict[str, dict[str, float]]: ...
@in_worker("queries")
def predict(outputs: ModelFiles, names: list[PlainName] | None) -> ArrowTable: ...
@in_worker("queries")
def predicted_classes(outputs: ModelFiles) -> ArrowTable: ...
@in_worker("queries")
def confusion(outputs: ModelFiles, split: str) -> Matrix: ...
