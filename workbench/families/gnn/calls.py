"""What the kernel asks of workers about a node classifier. `outputs` are those that `infer` has stored."""

from workbench.data.calls import PlainName
from workbench.jobs.calls import ArrowTable, Matrix, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles


@in_worker("applying")
def infer(model: ModelFiles, output: Output) -> None: ...
@in_worker("applying")
def attention(model: ModelFiles, name: PlainName) -> ArrowTable: ...
@in_worker("queries")
def evaluate(outputs: ModelFiles, split: str, is_own: bool) -> dict[str, float]: ...
@in_worker("queries")
def predict(outputs: ModelFiles, names: list[PlainName] | None) -> ArrowTable: ...
@in_worker("queries")
def predicted_classes(outputs: ModelFiles) -> ArrowTable: ...
@in_worker("queries")
def confusion(outputs: ModelFiles, split: str) -> Matrix: ...
