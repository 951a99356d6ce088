"""What the kernel asks of workers about data of any kind.

These are declarations. Each call's body is in the module of `worker/` that its decorator names.
"""

from workbench.io.source import Source
from workbench.jobs.calls import Output
from workbench.jobs.remote import in_worker

Files = dict[str, list[Source]]  # the input files by role
PlainName = str | list[str]  # a bare name, or [type, name]


@in_worker("writer")
def import_arrays(files: Files, options: dict[str, str], output: Output) -> None:
    """Import a table of entities and some arrays."""
