"""Declare the jobs that the kernel starts for a user's function. Each is implemented in the named file of worker/."""

from pathlib import Path

from workbench.jobs.remote import in_worker


@in_worker("function")
def call_function() -> None: ...
@in_worker("result_check")
def measure_results(folders: list[Path], search_path: list[str]) -> list[int]: ...
