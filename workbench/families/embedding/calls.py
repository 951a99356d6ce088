"""What the kernel asks of workers about a graph embedding."""

from pathlib import Path

from workbench.data.calls import Files, PbgOptions, PlainName
from workbench.jobs.calls import ArrowTable, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles

Triple = tuple[PlainName, str | None, PlainName]


@in_worker("evaluation")
def evaluate(model: ModelFiles, split: str, data: Path | None) -> dict[str, float]: ...
@in_worker("queries")
def predict(model: ModelFiles, name: PlainName, relation: str | None, side: str, k: int, known: bool) -> ArrowTable: ...
@in_worker("queries")
def score(model: ModelFiles, triples: list[Triple], side: str) -> ArrowTable: ...
@in_worker("queries")
def relations_at(graph: Path, name: PlainName, side: str) -> ArrowTable: ...
@in_worker("pbg_checkpoints")
def convert(source: Path, folders: dict[str, list[Path]], files: Files, options: PbgOptions, to: Output) -> None: ...
@in_worker("warm")
def compile_training() -> None: ...
