"""Sweeps, and runs on a real Dask scheduler with worker processes, all on the loopback interface."""

import os
import re

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import workbench as wb
from support import FOREVER, clustered_edges, read_splits, saved_epoch, until
from workbench.families.embedding.worker.train.distributed import merge
from workbench.families.embedding.worker.train.schedule import rounds_of
from workbench.jobs import cluster as cluster_module
from workbench.runs.sweeps.sweep import choices_in
from workbench.widgets import Dashboard, PartitionGrid


def local_cluster():
    return LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", processes=True, dashboard_address="127.0.0.1:0"
    )


@pytest.fixture(scope="module")
def client():
    with local_cluster() as cluster, Client(cluster, set_as_default=False) as connected:
        yield connected


@pytest.fixture(scope="module")
def parted():
    return wb.read_edges(clustered_edges(), valid=0.05, partitions=4)


@pytest.mark.dask
def test_jobs_outlive_their_client_and_stop_resume_and_crash_as_anywhere(client):
    def idle():
        import time

        time.sleep(600)

    with Client(client.scheduler.address, set_as_default=False) as own:
        idlers = [wb.submit(idle, on=own) for _ in range(2)]
        until(lambda: all(run.status == "running" for run in idlers))
        crash, unwanted = wb.submit(lambda: os.abort(), on=own), wb.submit(idle, on=own)
    assert (crash.status, unwanted.stop().status) == ("queued", "stopped")
    assert wb.attach(idlers[0].id).stop().status == "stopped"
    assert crash.wait().diagnosis.cause == "crashed"
    until(lambda: idlers[0].resume().status == "running")
    assert idlers[0].settings["cluster"] == client.scheduler.address and unwanted.pid is None
    pid = idlers[0].pid
    cluster_module.launch_here(str(idlers[0].state.attempt.path), True)  # as when Dask retries the task
    assert [run.stop().status for run in idlers] == ["stopped"] * 2 and idlers[0].pid == pid


@pytest.mark.dask
def test_a_home_that_workers_cannot_see_is_refused(client, monkeypatch):
    run_on_workers = client.run
    monkeypatch.setattr(client, "run", lambda function, token: run_on_workers(function, f"{token}-elsewhere"))
    with pytest.raises(wb.InputError, match="shared file system"):
        wb.submit(print, on=client)
    with pytest.raises(wb.InputError, match="Client"):
        wb.submit(print, on="tcp://127.0.0.1:1")


@pytest.mark.slow
@pytest.mark.dask
def test_a_spread_run_survives_a_killed_worker_and_then_the_loss_of_its_scheduler(parted):
    with local_cluster() as cluster, Client(cluster, set_as_default=False) as own:
        run = wb.train(parted, wb.Embedding(dim=16, epochs=FOREVER, seed=0), on=own)
        view, pids = PartitionGrid(run), own.run(os.getpid).values()
        until(lambda: saved_epoch(run) and re.search("on worker 0.*on worker 1", view._picture.value))
        view.close()
        psutil.Process(next(iter(pids))).kill()
        epoch = saved_epoch(run)
        until(lambda: saved_epoch(run) >= epoch + 3 or run.diagnosis)
        assert run.status == "running"
    assert "Dask scheduler" in run.wait(60).diagnosis.message
    assert run.history["valid_mrr"].max() > 2 * np.mean(1 / np.arange(1, 121))
    with pytest.warns(UserWarning, match="resumes on this machine"):
        run.resume(epochs=(total := saved_epoch(run) + 2))
    assert run.wait().history["epoch"].tolist() == list(range(1, total + 1))
    assert not (run.path / "rounds").exists()


@pytest.mark.dask
def test_an_unpartitioned_type_is_merged_between_rounds(client):
    rows = [(f"u{u}", "likes", f"i{2 * i + u % 2}") for u in range(200) for i in range(4)]
    graph = wb.read_edges(rows, types={"likes": ("user", "item")}, partitions=4)
    model = wb.train(graph, wb.Embedding(dim=8, epochs=4, lr=0.1, seed=0), on=client).result()
    for user in range(8):
        assert {int(item[1:]) % 2 for item in model.predict(head=f"u{user}", k=4, known=True)["name"]} == {user % 2}


@pytest.mark.dask
def test_an_undirected_graph_is_trained_both_ways_in_rounds(client):
    rows = [(f"n{a}", f"n{b}") for a in range(40) for b in range(a % 2, a, 2)]  # two cliques, listed downwards
    graph = wb.read_edges(rows, directed=False, partitions=4)
    run = wb.train(graph, wb.Embedding(dim=8, epochs=3, lr=0.1, seed=0), on=client).wait()
    buckets = np.array(run.progress.panel["layout"]["buckets"])
    assert (buckets == buckets.T).all() and buckets.sum() == 2 * len(rows)
    assert run.progress.work["done"] == 3 * len(rows)
    for end in ({"head": "n0"}, {"tail": "n38"}):  # neither was listed in that role
        assert run.result().predict(**end, k=19, known=True)["known"].all()


def test_merging_weighs_each_task_by_its_gradients():
    results = [(np.array([1.0, 5, 9]), np.array([2.0, 1, 1])), (np.array([5.0, 7, 9]), np.array([4.0, 3, 1]))]
    assert [array.tolist() for array in merge(np.ones(3), results)] == [[4, 7, 9], [5, 3, 1]]


@given(st.integers(1, 9), st.integers(0, 99))
def test_rounds_visit_each_bucket_once_and_share_no_partition(partitions, seed):
    rounds = rounds_of(np.ones((partitions, partitions)), set, np.random.default_rng(seed))
    assert sorted(bucket for tasks in rounds for task in tasks for bucket in task) == list(
        np.ndindex(partitions, partitions)
    )
    for tasks in rounds:
        locked = [partition for task in tasks for partition in set(task[0])]
        assert len(locked) == len(set(locked))
    assert partitions % 2 or len(rounds) == partitions


@pytest.mark.slow
@pytest.mark.dask
def test_a_sweep_outlives_its_kernel_stops_poor_trials_and_goes_on_after_a_failure(kernel):
    kernel.run(f"""
graph = wb.read_edges({clustered_edges()!r}, valid=0.05)
spec = wb.Embedding(dim=16, epochs=150, seed=0)
sweep = wb.sweep(graph, spec, {{"lr": [0.3, 0.2, 1e30, 1e-9]}}, stop_early=True, name="search")
""")
    kernel.restart()
    sweep = wb.attach("search").wait()
    board = sweep.leaderboard
    assert board["status"].sort_index().tolist() == ["finished", "finished", "failed", "stopped early"]
    assert "diverged" in board["note"][3] and board["epochs done"][4] < 150
    assert (
        sweep.best.settings["lr"] == board["lr"].iloc[0]
        and sweep.best.history["valid_mrr"].max() == board["valid_mrr"].max()
    )
    view = Dashboard(sweep)
    assert "stopped early" in view._leaderboard.value and len(view._curves._charts.shown[0].lines) == 4
    view.close()
    sweep.delete()
    assert wb.runs() == []


@pytest.mark.dask
def test_a_sweep_on_a_cluster_stops_and_resumes_with_its_trials(client, graph):
    whole = wb.read_edges(clustered_edges(), valid=0.05)
    sweep = wb.sweep(whole, wb.Embedding(dim=8, epochs=FOREVER), {"lr": stats.loguniform(0.01, 1)}, trials=3, on=client)
    until(lambda: len(sweep.runs) == 2 and all(map(saved_epoch, sweep.runs)))
    assert sorted(sweep.stop().leaderboard["status"]) == ["stopped", "stopped", "waiting"]
    sweep.resume()
    until(lambda: [run.status for run in sweep.runs] == ["running"] * 2)
    assert {run.settings["cluster"] for run in sweep.stop().runs} == {client.scheduler.address}
    with pytest.raises(wb.SpecError, match="dim=7 must be even"):
        wb.sweep(graph, None, {"dim": [8, 7]})


def test_random_search_draws_distinct_combinations():
    drawn = choices_in({"a": range(3), "b": range(4)}, 50, 0)
    assert sorted((choice["a"], choice["b"]) for choice in drawn) == list(np.ndindex(3, 4))


@pytest.mark.slow
@pytest.mark.dask
def test_two_workers_are_as_accurate_as_one_machine_on_fb15k_237(client):
    graph, spec = read_splits("fb15k-237", partitions=4), wb.Embedding(epochs=12, seed=0)
    alone, spread = (wb.train(graph, spec, on=on).result().evaluate()["mrr"] for on in (None, client))
    print(alone, spread)
    assert spread >= alone - 0.01
