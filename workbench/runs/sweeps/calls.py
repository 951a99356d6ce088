"""The jobs that lead sweeps, as the kernel starts them."""

from workbench.jobs.remote import in_worker


@in_worker("leader")
def lead_sweep() -> None: ...
@in_worker("function_leader")
def lead_function_sweep() -> None: ...
