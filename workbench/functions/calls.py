"""Declare the jobs that the kernel starts for a user's function. Each is implemented in the named file of worker/."""

from pathlib import Path

from workbench.jobs.remote import in_worker


@in_worker("function")
def call_function() -> None:
    """Run the user's function, which is pickled among the job's inputs."""


@in_worker("result_check")
def measure_results(folders: list[Path], search_path: list[str]) -> list[int]:
    """Unpickle the result in each folder, and return the bytes of memory that each takes."""
