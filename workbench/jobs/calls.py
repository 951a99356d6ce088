"""The job that answers queries, and the kinds of value that cross to and from any job."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from workbench.jobs.remote import in_worker
from workbench.store.files import Json, inherit_access, publish

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

ArrowTable: TypeAlias = "pa.Table"


@dataclass(frozen=True)
class Output:
    """A job writes `staged`, and gives it the name `target` once it is whole."""

    staged: Path
    target: Path

    def publish(self) -> None:
        inherit_access(self.staged, self.target)
        if self.staged.is_dir() and self.target.is_dir():
            self.target.rmdir()  # it is empty
        publish(self.staged, self.target)


class Matrix(NamedTuple):
    """An answer of float32 values, with the names of its rows and columns. A table's columns are index levels."""

    values: "np.ndarray"
    rows: "list[str] | list[int] | pa.Table"
    columns: list[str] | list[int]


@in_worker("server")
def serve(address: Json) -> None: ...
@in_worker("gpus")
def gpu_memories() -> list[int]:
    """The free bytes of each GPU, and 0 for one that torch cannot use."""
