"""What the kernel asks of workers about the standard sets.

These are declarations. Each call's body is in the module of `worker/` that its decorator names.
"""

from pathlib import Path

from workbench.jobs.calls import Output
from workbench.jobs.remote import in_worker


@in_worker("joining")
def join_blood(counts: Path, reduced: Path, output: Output) -> None: ...
@in_worker("joining")
def join_peaks(files: dict[str, Path], output: Output) -> None: ...
@in_worker("generating")
def generate_blood(batches: list[str], output: Output) -> None: ...
@in_worker("generating")
def generate_peaks(output: Output) -> None: ...
