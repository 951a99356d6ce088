"""Start jobs on a Dask cluster whose workers share the home. Dask only places the supervisor; files do the rest."""

import os
import secrets
import sys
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
from workbench.store import home
from workbench.store.files import Json, read_json, remove
from workbench.units import counted, show_bytes

CONNECT_SECONDS = 5
SHARING_SECONDS = 3  # that a network file system may take to show a new file
MOST_OF_A_WORKER = 0.7  # of its memory limit. By default Dask spills there, pauses at 0.8 and kills at 0.95


class Cluster:
    def __init__(self, client: Any) -> None:
        """Checks that the workers can do our jobs."""
        distributed = sys.modules.get("distributed")
        if not distributed or not isinstance(client, distributed.Client) or client.asynchronous:
            raise InputError(f"on= takes a synchronous dask.distributed.Client, and got {type(client).__name__}.")
        if client.status != "running":
            raise InputError("The Dask client in on= is closed. Connect a new one.")
        self.client, self.address = client, client.scheduler.address
        if self.address.startswith("inproc"):
            raise InputError("This cluster's workers are threads of the kernel. Make one with processes=True.")
        token = home.area("jobs").parent / f".sharing-{secrets.token_hex(8)}"
        token.touch()
        try:
            found = client.run(examine_worker, str(token))
        except ImportError as error:
            raise InputError(
                f"The Dask workers lack the workbench ({error}). Install it in their environment."
            ) from None
        finally:
            remove(token)
        if not found:
            raise InputError("The Dask cluster has no workers yet. Scale it up, and call client.wait_for_workers(1).")
        for address in (address for address, facts in found.items() if not facts["shares"]):
            raise InputError(
                f"The Dask worker {address} cannot see or write {token.parent}. Runs and data must be on a shared "
                "file system, at one path: set WORKBENCH_HOME to a folder on it, and import the data again."
            )
        self.memory: int = min(facts["memory"] for facts in found.values())
        self._limit: int = min(facts["limit"] for facts in found.values())
        self.threads: int = min(facts["threads"] for facts in found.values())
        from workbench.jobs.shares import Shares

        client.register_plugin(Shares())

    def gpus(self) -> list[list[int]]:
        """The memory of each worker's GPUs."""
        return list(self.client.run(gpus_of_worker).values())

    def share(self, threads: int, memory: int) -> float:
        """How much of a worker a task with these needs takes."""
        return max(threads / self.threads, memory / self.memory)

    def warn_of_excess(self, threads: int, memory: int | None) -> None:
        if threads > self.threads or (memory or 0) > self._limit:
            warnings.warn(
                f"The smallest Dask worker has {counted(self.threads, 'thread')} and {show_bytes(self._limit)}, and "
                "threads= or memory= asks for more. The job gets a worker to itself, but its host may end it.",
                stacklevel=4,
            )

    def launch(self, attempt: Attempt, share: float | None) -> None:
        """A leader takes no share."""
        from distributed import fire_and_forget

        from workbench.jobs.shares import needing

        key, needs = _key_of(attempt), needing(share) if share else None
        fire_and_forget(self.client.submit(launch_here, str(attempt.path), bool(share), key=key, resources=needs))
        # Dask sends tasks in the background. Wait for the scheduler to have it, in case this kernel ends now.
        deadline = time.monotonic() + CONNECT_SECONDS
        while not (attempt.claim.exists() or key in self.client.who_has()) and time.monotonic() < deadline:
            time.sleep(0.02)


def connect(address: str) -> Any:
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
    """The cluster of an earlier attempt, or None if there was none or it can no longer do our jobs."""
    client = cluster = None
    with suppress(WorkbenchError):
        client = address and connect(address)
        cluster = Cluster(client) if client else None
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
    deadline = time.monotonic() + SHARING_SECONDS
    while not (is_seen := Path(token).exists()) and time.monotonic() < deadline:
        time.sleep(0.1)
    manager = dask_worker.memory_manager
    thresholds = filter(None, (manager.memory_spill_fraction, manager.memory_pause_fraction, MOST_OF_A_WORKER))
    memory = min(limits.memory().total, int(manager.memory_limit * min(thresholds)) if manager.memory_limit else 2**62)
    shares = is_seen and os.access(Path(token).parent, os.W_OK)
    limit = manager.memory_limit or memory
    return {"shares": shares, "memory": memory, "limit": limit, "threads": dask_worker.state.nthreads}


async def gpus_of_worker() -> list[int]:
    import asyncio

    if not has_driver():
        return []
    return await asyncio.to_thread(lambda: load(calls.gpu_memories().function)())


def launch_here(path: str, holds_slot: bool) -> None:
    """The Dask task. Dask may run it twice, and only the first to claim the attempt starts its supervisor."""
    attempt = Attempt(Path(path))
    if claim(attempt):
        launch(attempt)
        supervisor = processes.find(read_json(attempt.launch))
        if not holds_slot:
            from distributed import secede

            secede()  # it goes on without a slot, since adaptive scaling spares the worker of such a task
        while supervisor and processes.is_running(supervisor):
            time.sleep(0.03)  # so that it has ended when a user who waited for the run closes the cluster
