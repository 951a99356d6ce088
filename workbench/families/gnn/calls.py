"""What the kernel asks of workers about a node classifier. `outputs` are those that `infer` has stored."""

from typing import TYPE_CHECKING

from workbench.data.calls import PlainName
from workbench.jobs.calls import Matrix, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles

if TYPE_CHECKING:
    import pyarrow as pa


@in_worker("applying")
def infer(model: ModelFiles, output: Output) -> None: ...
@in_worker("applying")
def attention(model: ModelFiles, name: PlainName) -> "pa.Table": ...
@in_worker("queries")
def evaluate(outputs: ModelFiles, split: str, is_own: bool) -> dict[str, float]: ...
@in_worker("queries")
def predict(outputs: ModelFiles, names: list[PlainName] | None) -> "pa.Table": ...
@in_worker("queries")
def predicted_classes(outputs: ModelFiles) -> "pa.Table": ...
@in_worker("queries")
def confusion(outputs: ModelFiles, split: str) -> Matrix: ...
