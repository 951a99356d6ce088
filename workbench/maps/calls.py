"""What the kernel asks of workers about maps.

These are declarations. Each call's body is in the module of `worker/` that its decorator names.
"""

from pathlib import Path

from workbench.jobs.calls import ArrowTable, Output
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles


@in_worker("projector")
def project_run(map_: Path) -> None: ...
@in_worker("whole_model")
def project_model(model: ModelFiles, map_: Path, points: int, clusters: Path) -> None: ...
@in_worker("search")
def find_unmapped(model: ModelFiles, points: Path, text: str, clusters: Path | None) -> ArrowTable: ...
@in_worker("comparison")
def compare(first: ModelFiles, second: ModelFiles, k: int, output: Output) -> None: ...
@in_worker("layout")
def compile_umap(counts: list[int]) -> None: ...
