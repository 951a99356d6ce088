"""What the kernel asks of workers about the standard sets.

These are declarations. Each call's body is in the module of `worker/` that its decorator names.
"""

from pathlib import Path

from workbench.jobs.calls import Output
from workbench.jobs.remote import in_worker


@in_worker("joining")
def join_blood(counts: Path, reduced: Path, output: Output) -> None:
    """Join the 3k and 68k blood cell data sets into one .h5ad file, as two batches.

    `counts` is the folder of the 3k set's 10x files, and `reduced` is the 68k sample's .h5ad file.
    """


@in_worker("joining")
def join_peaks(files: dict[str, Path], output: Output) -> None:
    """Write one table of the strongest peaks of each transcription factor. `files` has a peak file for each."""


@in_worker("generating")
def generate_blood(batches: list[str], output: Output) -> None:
    """Write synthetic cells in these batches, as a substitute for the blood cells."""


@in_worker("generating")
def generate_peaks(output: Output) -> None:
    """Write random DNA sequences with planted motifs, as a substitute for the peaks."""
