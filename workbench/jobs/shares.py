"""A Dask resource that keeps a worker from running more of our tasks than its threads and memory allow."""

from typing import Any

from distributed import WorkerPlugin

RESOURCE = "workbench"
WHOLE = 720_720  # the units of it that each worker has, divisible by any number of tasks up to 16


class Shares(WorkerPlugin):
    """Gives the resource to every worker, including those that join later."""

    name = "workbench-shares"
    idempotent = True

    async def setup(self, worker: Any) -> None:
        await worker.set_resources(**{RESOURCE: WHOLE})


def needing(share: float) -> dict[str, int]:
    """Return the `resources=` argument for a task that takes this fraction of a worker."""
    return {RESOURCE: int(WHOLE * min(share, 1))}
