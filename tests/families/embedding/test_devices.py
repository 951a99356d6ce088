"""The GPU path. Its code runs here on the CPU device; the tests that need CUDA skip without it."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import workbench as wb
from support import clustered_edges
from workbench.arrays.worker.rows import read_table
from workbench.families.embedding import defaults
from workbench.families.embedding.worker.train.buckets import BucketTrainer
from workbench.families.embedding.worker.train.reference import apply_each
from workbench.graphs.worker.store import StoredGraph
from workbench.jobs import gpus
from workbench.jobs.calls import gpu_memories
from workbench.jobs.diagnosis import Circumstances, Evidence, explain, judge
from workbench.jobs.remote import load
from workbench.jobs.tasks import run_task
from workbench.jobs.worker.errors import describe
from workbench.models.model import write_model_manifest
from workbench.models.worker import devices
from workbench.units import GB, MB

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_partitions_travel_to_and_from_a_separate_memory(tmp_path):
    graph = StoredGraph(wb.read_edges(clustered_edges(), partitions=5).path)
    settings, found = defaults.choose(wb.Embedding(dim=8, step="torch", seed=0, edge_chunks=1), graph), []
    for is_separate in (False, True):
        trainer, rng = (
            BucketTrainer(graph, settings, graph.edge_file("train"), None, "cpu", 1),
            np.random.default_rng(0),
        )
        if is_separate:  # as a GPU's is
            trainer.step._tables = {name: table.clone() for name, table in trainer.step._tables.items()}
        (folder := tmp_path / str(is_separate)).mkdir()
        trainer.cache.begin_epoch(folder)
        for bucket in np.ndindex(5, 5):
            trainer.hold(bucket)
            trainer.visit(trainer.draw(bucket, 0, rng), 1, lambda _: None)
        trainer.cache.finish_epoch()
        found.append([read_table(folder, "vectors"), trainer.small_tables()["relations"]])
    for shared, separate in zip(*found, strict=True):
        np.testing.assert_allclose(separate, shared, atol=1e-3)
    assert np.abs(found[1][0]).mean() > 0.1


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_large_batches_in_bfloat16_learn(graph, device):
    spec = wb.Embedding(
        dim=16, epochs=6, batch_size=2000, precision="bfloat16", cross_negatives=True, lr_decay=True, seed=0
    )
    run = wb.train(graph, spec, device=device, threads=1).wait()
    assert (run.settings["device"], run.settings["step"]) == (device, "torch")
    assert run.history["valid_mrr"].max() > 2 * np.mean(1 / np.arange(1, 121))


@needs_cuda
def test_a_gpu_is_used_unasked_for_the_torch_step_and_its_memory_running_out_is_diagnosed(graph):
    assert wb.train(graph, wb.Embedding(dim=8, epochs=1)).wait().settings["device"] == "cpu"
    assert wb.train(graph, wb.Embedding(dim=8, epochs=1, step="torch")).wait().settings["device"] == "cuda"
    assert "on the GPU" in wb.submit(lambda: torch.empty(2**42, device="cuda")).wait().diagnosis.message


def test_torchs_words_for_a_full_gpu_are_diagnosed():
    outcome = describe(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."))
    diagnosis = explain(
        judge(Evidence(1, outcome)), Circumstances("Training", "Epoch 3 is saved.", resumable=True, takes_device=True)
    )
    assert (
        diagnosis.cause == "out_of_memory" and "on the GPU" in diagnosis.message and 'device="cpu"' in diagnosis.message
    )


@pytest.mark.process
def test_the_plan_counts_the_hosts_and_the_devices_memory_apart(monkeypatch):
    ring = np.arange(100_000)
    graph, spec = wb.read_edges(np.stack([ring, ring // 10], axis=1)), wb.Embedding(dim=1000, batch_size=200, epochs=1)

    monkeypatch.setattr("workbench.models.run.has_driver", lambda: True)

    def planned(gpu, spec=spec, device="cuda"):
        monkeypatch.setattr("workbench.models.run._gpus_here", lambda: [gpu] if gpu else pytest.fail("needless search"))
        return wb.train(graph, spec, device=device).stop()._job.request()

    roomy, small, without = planned(8 * GB), planned(800 * MB), planned(800 * MB, device="cpu")
    assert roomy["params"]["settings"]["partitions"] == without["params"]["settings"]["partitions"] == 1
    assert small["params"]["settings"]["partitions"] > 3 and small["params"]["device_estimate"] < 800 * MB
    assert roomy["claim"] >= without["claim"] + GB and roomy["params"]["device_estimate"] > 380 * MB
    assert not planned(None, wb.Embedding(dim=8), "auto")["params"]["device_estimate"]
    assert not planned(None, wb.Embedding(dim=8, step="fused"), "auto")["params"]["device_estimate"]
    with pytest.raises(wb.SpecError, match=r'on the GPU.*device="cpu"'):
        planned(MB)


@pytest.mark.process
def test_matrices_are_applied_by_relation_and_within_the_estimate():
    x, thetas, slots = torch.randn(3, 5, 4), torch.randn(3, 20), torch.randint(2, (3, 5))
    each = torch.einsum("gbij,gbj->gbi", thetas[slots][..., :16].unflatten(-1, (4, 4)), x) + thetas[slots][..., 16:]
    torch.testing.assert_close(apply_each("affine", x, thetas, slots), each)
    graph = wb.read_edges(clustered_edges(1000, 12_000))
    run = wb.train(graph, wb.Embedding(operator="linear", dim=200, batch_size=10_000, epochs=1), threads=1).wait()
    assert run.status == "finished" and run.peak_memory < run._job.request()["claim"] < 2 * GB  # a copy each: 3 GB


def test_inference_takes_the_device_that_trained_or_else_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr("workbench.jobs.worker.gpus.can_compute_on", lambda _: True)
    for trained, used in (("cpu", "cpu"), ("cuda:1", "cuda:1"), ("cuda:2", "cpu")):
        write_model_manifest(tmp_path, "gnn", {}, device=trained)
        assert devices.device_of(SimpleNamespace(folder=tmp_path)) == used


def test_rocm_is_recognised(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr("workbench.jobs.worker.gpus.can_compute_on", lambda _: True)
    monkeypatch.setattr(gpus, "DRIVERS", ((), ()))
    monkeypatch.setattr(gpus, "ROCM_DEVICE", tmp_path / "kfd")
    assert devices.choose_device("auto") == "cpu"
    (tmp_path / "kfd").touch()
    assert devices.choose_device("auto") == "cuda"


def test_a_card_that_torch_has_no_kernels_for_is_passed_over_or_refused_by_name(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(devices, "has_driver", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", fail)
    assert devices.choose_device("auto") == "cpu"
    assert load(gpu_memories().function)() == [0]
    with pytest.raises(wb.SpecError, match=r'no kernels.*device="cpu"'):
        devices.choose_device("cuda")


def test_a_run_plans_for_the_memory_that_is_free_on_a_card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (2 * GB, 16 * GB))
    monkeypatch.setattr("workbench.jobs.worker.gpus.can_compute_on", lambda _: True)
    assert load(gpu_memories().function)() == [2 * GB]


def test_torch_is_asked_for_the_gpus_in_a_worker():
    assert len(run_task("The search", gpu_memories())) == torch.cuda.device_count()
