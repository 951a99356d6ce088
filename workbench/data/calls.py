"""What the kernel asks of workers about data of any kind.

These are declarations. Each call's body is in the module of `worker/` that its decorator names.
"""

from workbench.jobs.calls import Output
from workbench.jobs.remote import in_worker
from workbench.store.files import Json

Files = dict[str, list[Json]]  # the input files by role, each with its path, label, size and digest
PlainName = str | list[str]  # a bare name, or [type, name]


@in_worker("writer")
def import_arrays(files: Files, options: dict[str, str], output: Output) -> None:
    """Import a table of entities and some arrays."""
