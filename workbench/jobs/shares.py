"""A Dask resource that keeps a worker from running more of our tasks than its threads and memory allow."""

from typing import Any

from distributed import WorkerPlugin

RESOURCE, WHOLE = "workbench", 720_720  # of a worker; it divides by any number of tasks up to 16


class Shares(WorkerPlugin):
    """It reaches workers that join later too."""

    name, idempotent = "workbench-shares", True

    async def setup(self, worker: Any) -> None:
        await worker.set_resources(**{RESOURCE: WHOLE})


def needing(share: float) -> dict[str, int]:
    return {RESOURCE: int(WHOLE * min(share, 1))}
