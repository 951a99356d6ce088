"""Declare the worker calls of `jobs` itself (see `remote.py`), and the types that any call may take or return."""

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
    """A job's output file or folder. The job writes `staged`, and renames it to `target` once it is complete."""

    staged: Path
    target: Path

    def publish(self) -> None:
        inherit_access(self.staged, self.target)
        if self.staged.is_dir() and self.target.is_dir():
            self.target.rmdir()  # it is empty
        publish(self.staged, self.target)


class Matrix(NamedTuple):
    """An answer of float32 values, with row and column names. If `rows` is a table, its columns are index levels."""

    values: "np.ndarray"
    rows: "list[str] | list[int] | pa.Table"
    columns: list[str] | list[int]


@in_worker("server")
def serve(address: Json) -> None:
    """Connect to the kernel at this address, and answer its queries."""


@in_worker("in_process")
def carry_out(attempt: Path) -> None:
    """Carry out the request in this attempt's folder, within the worker that is asked."""


@in_worker("gpus")
def gpu_memories() -> list[int]:
    """Return the free bytes of each GPU, with 0 for one that torch cannot use."""
