"""What the kernel asks of workers about files of arrays."""

from pathlib import Path
from typing import Any

from workbench.jobs.calls import Output
from workbench.jobs.remote import in_worker
from workbench.store.files import Json


@in_worker("saves")
def save(address: Json, output: Output) -> None: ...
@in_worker("loads")
def list_arrays(path: Path) -> Json: ...
@in_worker("loads")
def read_slice(path: Path, dataset: str | None, stamp: list[int], index: list[Any]) -> memoryview | list[str]: ...
