"""What the kernel asks of workers about data of any kind.

These are declarations. Each call's body is in the module of `worker/` that its decorator names.
"""

from workbench.jobs.calls import Output
from workbench.jobs.remote import in_worker
from workbench.store.files import Json

Files = dict[str, list[Json]]  # by their role, as `sources.describe` gives them
PlainName = str | list[str]  # a bare name, or [type, name]


@in_worker("writer")
def import_arrays(files: Files, options: dict[str, str], output: Output) -> None: ...
