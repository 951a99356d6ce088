"""The GPU path. Its code runs here on the CPU device; the tests that need CUDA skip without it."""

import numpy as np
import pytest
import torch

import workbench as wb
from support import clustered_edges
from workbench.data.worker.graphs.store import StoredGraph
from workbench.data.worker.rows import read_table
from workbench.families.embedding import defaults
from workbench.families.embedding.worker.buckets import BucketTrainer
from workbench.jobs.diagnosis import Circumstances, Evidence, explain, judge
from workbench.worker.__main__ import describe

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
def test_a_gpu_is_used_unasked_and_its_memory_running_out_is_diagnosed(graph):
    assert wb.train(graph, wb.Embedding(dim=8, epochs=1)).wait().settings["device"] == "cuda"
    assert "on the GPU" in wb.submit(lambda: torch.empty(2**42, device="cuda")).wait().diagnosis.message


def test_torchs_words_for_a_full_gpu_are_diagnosed():
    outcome = describe(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."))
    diagnosis = explain(
        judge(Evidence(1, outcome)), Circumstances("Training", "Epoch 3 is saved.", resumable=True, lr=0.1)
    )
    assert (
        diagnosis.cause == "out_of_memory" and "on the GPU" in diagnosis.message and 'device="cpu"' in diagnosis.message
    )
