"""Declare the jobs that lead sweeps, for the kernel to start. Each is implemented in the named file of worker/."""

from workbench.jobs.remote import in_worker


@in_worker("leader")
def lead_sweep() -> None:
    """Start and watch the trials of a sweep over a spec's settings."""


@in_worker("function_leader")
def lead_function_sweep() -> None:
    """Start and watch the trials of a sweep over a function's arguments."""
