"""Start jobs on a Dask cluster whose workers share the home. Dask only places the supervisor; files do the rest."""

import os
import secrets
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from workbench import extras
from workbench.errors import InputError, WorkbenchError
from workbench.jobs import calls, limits, processes
from workbench.jobs.folder import Attempt
from workbench.jobs.gpus import has_driver
from workbench.jobs.launching import claim, launch
from workbench.jobs.remote import load
from workbench.loaded import is_instance
from workbench.store import home
from workbench.store.files import Json, read_json, remove
from workbench.units import counted, show_bytes

CONNECT_SECONDS = 5
SHARING_SECONDS = 3  # how long a network file system may take to show a new file
# The largest fraction of a worker's memory limit to use. By default Dask spills there, pauses at 0.8 and kills at 0.95.
MAX_MEMORY_FRACTION = 0.7


class Cluster:
    """A Dask client whose workers were checked to be able to run our jobs. Its sizes are the smallest worker's."""

    def __init__(self, client: Any) -> None:
        _check_client(client)
        self.client = client
        self.address = client.scheduler.address
        if self.address.startswith("inproc"):
            raise InputError("This cluster's workers are threads of the kernel. Make one with processes=True.")
        workers = _examine_workers(client)
        self.memory: int = min(worker["memory"] for worker in workers)  # the bytes that our jobs may use
        self._limit: int = min(worker["limit"] for worker in workers)  # Dask's own memory limit, in bytes
        self.threads: int = min(worker["threads"] for worker in workers)
        from workbench.jobs.shares import Shares

        client.register_plugin(Shares())

    def gpus(self) -> list[list[int]]:
        """Return, for each worker, the free bytes of each of its GPUs."""
        return list(self.client.run(gpus_of_worker).values())

    def share(self, threads: int, memory: int) -> float:
        """Return the fraction of a worker that a task with these needs takes."""
        return max(threads / self.threads, memory / self.memory)

    def warn_of_excess(self, threads: int, memory: int | None) -> None:
        if threads > self.threads or (memory or 0) > self._limit:
            warnings.warn(
                f"The smallest Dask worker has {counted(self.threads, 'thread')} and {show_bytes(self._limit)}, and "
                "threads= or memory= asks for more. The job gets a worker to itself, but its host may end it.",
                stacklevel=4,
            )

    def launch(self, attempt: Attempt, share: float | None) -> None:
        """Submit the task that launches this attempt, reserving a `share` of a worker.

        `share` is a fraction, or None for a job such as a sweep, whose work is done by other jobs or tasks.
        """
        from distributed import fire_and_forget

        from workbench.jobs.shares import needing

        key = _key_of(attempt)
        resources = needing(share) if share else None
        fire_and_forget(self.client.submit(launch_here, str(attempt.path), bool(share), key=key, resources=resources))
        # Dask sends tasks in the background. Wait for the scheduler to have it, in case this kernel ends now.
        deadline = time.monotonic() + CONNECT_SECONDS
        while not (attempt.claim.exists() or key in self.client.who_has()) and time.monotonic() < deadline:
            time.sleep(0.02)


def _check_client(client: Any) -> None:
    if not is_instance(client, "distributed", "Client") or client.asynchronous:
        raise InputError(f"on= takes a synchronous dask.distributed.Client, and got {type(client).__name__}.")
    if client.status != "running":
        raise InputError("The Dask client in on= is closed. Connect a new one.")


def _examine_workers(client: Any) -> list[Json]:
    """Return each worker's resources. Raise unless there are workers, and all have the workbench and share the home."""
    token = home.area("jobs").parent / f".sharing-{secrets.token_hex(8)}"
    token.touch()
    try:
        workers = client.run(examine_worker, str(token))
    except ImportError as error:
        raise InputError(f"The Dask workers lack the workbench ({error}). Install it in their environment.") from None
    finally:
        remove(token)
    if not workers:
        raise InputError("The Dask cluster has no workers yet. Scale it up, and call client.wait_for_workers(1).")
    for address, worker in workers.items():
        if not worker["shares"]:
            raise InputError(
                f"The Dask worker {address} cannot see or write {token.parent}. Runs and data must be on a shared "
                "file system, at one path: set WORKBENCH_HOME to a folder on it, and import the data again."
            )
    return list(workers.values())


def connect(address: str) -> Any:
    """Return a new Dask client of the scheduler at this address."""
    extras.require("cluster", "A run on a cluster")
    from distributed import Client

    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, RuntimeError, TypeError) as error:
        raise WorkbenchError(
            f"The Dask scheduler at {address} cannot be reached by its address ({error}). It may be gone, or its "
            "TLS settings may be missing from Dask's configuration."
        ) from None


@contextmanager
def reconnected(address: str | None) -> Iterator[Cluster | None]:
    """Yield the cluster of an earlier attempt, or None if there was none or it can no longer run our jobs."""
    client = cluster = None
    if address:
        with suppress(WorkbenchError):
            client = connect(address)
            cluster = Cluster(client)
    try:
        yield cluster
    finally:
        if client:
            client.close()


def withdraw(attempt: Attempt, address: str) -> None:
    """Take the task of a stopped attempt out of its worker's queue, where it would hold up smaller ones."""
    with suppress(WorkbenchError, OSError), connect(address) as client:
        client.run_on_scheduler(_release, _key_of(attempt))


def _release(key: str, dask_scheduler: Any) -> None:
    dask_scheduler.client_releases_keys([key], "fire-and-forget")


def _key_of(attempt: Attempt) -> str:
    return f"workbench-{attempt.job.path.name}-{attempt.number}"


def examine_worker(token: str, dask_worker: Any) -> Json:
    """On a Dask worker, report its resources, and whether it `shares` the folder of the kernel's `token` file."""
    deadline = time.monotonic() + SHARING_SECONDS
    is_visible = Path(token).exists()
    while not is_visible and time.monotonic() < deadline:
        time.sleep(0.1)
        is_visible = Path(token).exists()
    manager = dask_worker.memory_manager
    memory = limits.memory().total
    if manager.memory_limit:
        thresholds = filter(None, (manager.memory_spill_fraction, manager.memory_pause_fraction, MAX_MEMORY_FRACTION))
        memory = min(memory, int(manager.memory_limit * min(thresholds)))
    shares_home = is_visible and os.access(Path(token).parent, os.W_OK)
    limit = manager.memory_limit or memory
    return {"shares": shares_home, "memory": memory, "limit": limit, "threads": dask_worker.state.nthreads}


async def gpus_of_worker() -> list[int]:
    import asyncio

    if not has_driver():
        return []
    return await asyncio.to_thread(lambda: load(calls.gpu_memories().function)())


def launch_here(path: str, holds_slot: bool) -> None:
    """On a Dask worker, start the attempt's supervisor and wait for it to end.

    Dask may run this task twice, and only the first to claim the attempt starts a supervisor. Unless it `holds_slot`,
    the task frees its thread for other tasks while it waits.
    """
    attempt = Attempt(Path(path))
    if claim(attempt):
        launch(attempt)
        supervisor = processes.find(read_json(attempt.launch))
        if not holds_slot:
            from distributed import secede

            secede()  # frees the slot. The task goes on, so that adaptive scaling does not retire its worker
        while supervisor and processes.is_running(supervisor):
            time.sleep(0.03)  # so that it has ended when a user who waited for the run closes the cluster
