"""What a Dask worker is given at once, and what adaptive scaling may take away."""

import time

import pytest
from distributed import Client, LocalCluster

import workbench as wb
from support import FOREVER, clustered_edges, saved_epoch, until
from workbench.units import GB

pytestmark = pytest.mark.dask


@pytest.fixture(scope="module")
def client():
    places = {"host": "127.0.0.1", "processes": True, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=4, memory_limit=2 * GB, **places) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


def most_at_once(client, condition):
    """The most tasks that any worker was seen to run in its slots, until the condition held."""
    seen = [0]

    def look():
        seen.extend(client.run(lambda dask_worker: len(dask_worker.state.executing)).values())
        return condition()

    until(look)
    return max(seen)


def test_a_worker_takes_one_bucket_task_of_all_its_threads_and_keeps_the_leader(client):
    graph = wb.read_edges(clustered_edges(), valid=0.05, partitions=8)
    run = wb.train(graph, wb.Embedding(dim=8, epochs=FOREVER), on=client)
    until(lambda: saved_epoch(run))
    assert most_at_once(client, lambda: saved_epoch(run) >= 3) == 1
    (host,) = [
        address
        for address, count in client.run(lambda dask_worker: len(dask_worker.state.long_running)).items()
        if count
    ]
    for _ in range(30):
        assert host not in client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.workers_to_close(n=2))
    assert run.stop().status == "stopped"


@pytest.mark.parametrize(("needs", "each"), [({}, 1), ({"threads": 2}, 2), ({"threads": 1, "memory": "1GB"}, 1)])
def test_jobs_share_a_worker_by_their_threads_and_memory(client, needs, each):
    runs = [wb.submit(time.sleep, 600, on=client, **needs) for _ in range(2 * each + 1)]
    until(lambda: sum(run.status == "running" for run in runs) == 2 * each)
    time.sleep(1)
    (waiting,) = [run for run in runs if run.status == "queued"]
    assert "waiting for a free Dask worker" in repr(waiting)
    for run in (waiting, *runs):
        run.stop()


def test_a_run_is_planned_below_dasks_thresholds(client, graph):
    with pytest.raises(wb.SpecError, match=r"1\.4 GB is all that it may use"):
        wb.train(graph, wb.Embedding(dim=100_000), on=client)


def test_a_stopped_job_leaves_the_workers_queue(client):
    whole = wb.submit(time.sleep, 600, on=client)
    until(lambda: whole.status == "running")
    first = wb.submit(time.sleep, 600, on=client, threads=1, memory="600MB")
    until(lambda: first.status == "running")
    with pytest.warns(UserWarning, match="has 4 threads and 2(.0)? GB"):
        unwanted = [wb.submit(time.sleep, 600, on=client, threads=5) for _ in range(2)]
    assert [run.stop().status for run in unwanted] == ["stopped"] * 2
    until(lambda: sum(map(len, client.processing().values())) == 2, 20)
    for run in (whole, first):
        run.stop()
