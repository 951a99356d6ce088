"""What the kernel asks of workers about data of any kind.

These are declarations. Each call's body is in the module of `worker/` that its decorator names.
"""

from pathlib import Path

from workbench.io.source import Source
from workbench.jobs.calls import ArrowTable, Output
from workbench.jobs.remote import in_worker

Files = dict[str, list[Source]]  # the input files by role
PlainName = str | list[str]  # a bare name, or [type, name]


@in_worker("writer")
def import_arrays(files: Files, options: dict[str, str], output: Output) -> None:
    """Import a table of entities and some arrays."""


@in_worker("look_ups")
def find_names(data: Path, names: list[PlainName]) -> ArrowTable:
    """Return the `type` and the `name` of the entity that each name or display name stands for."""
