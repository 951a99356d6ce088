"""Training and evaluation against PyPI's torchbiggraph and PyKEEN, and how soon the library answers."""

import statistics
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import workbench as wb
from measuring import (
    DATA,
    Row,
    alternately,
    at_least,
    epoch_seconds,
    knowledge_graph,
    pbg,
    pbg_epoch_seconds,
    python,
    seconds,
)

COMPLEX = {"relations": [{"name": "all", "lhs": "entity", "rhs": "entity", "operator": "complex_diagonal"}], "lr": 0.1}
PBG_SAME = {**COMPLEX, "dimension": 100, "num_batch_negs": 50, "num_uniform_negs": 50}
PBG_TUNED = {**COMPLEX, "dimension": 200, "num_batch_negs": 0, "num_uniform_negs": 200}
SAME = wb.Embedding(dim=100, batch_negatives=50, uniform_negatives=50, lr=0.1, regularization=0, epochs=8)
QUICK = replace(SAME, lr=0.4, regularization=0.03, lr_decay=True, seed=0)


def measure(folder: Path) -> Iterator[Row]:
    graph = knowledge_graph()
    exported = graph.export(folder / "pbg")
    yield from against_peers(graph, exported)
    yield from against_the_machine(graph)
    yield from evaluation(graph, folder)
    yield from responsiveness(graph)


def our_epoch(graph: wb.Graph, spec: wb.Embedding, threads: int = 2) -> float:
    taken = epoch_seconds(run := wb.train(graph, spec, threads=threads))
    run.delete()
    return taken


def against_peers(graph: wb.Graph, exported: Path) -> Iterator[Row]:
    edges = graph.num_edges["train"]
    theirs, ours, alone, tuned, quick, pykeen = alternately(
        lambda: pbg_epoch_seconds(exported, PBG_SAME),
        lambda: our_epoch(graph, SAME),
        lambda: our_epoch(graph, replace(SAME, epochs=4), threads=1),
        lambda: pbg_epoch_seconds(exported, PBG_TUNED),
        lambda: our_epoch(graph, replace(QUICK, epochs=5)),
        lambda: edges * float(python(Path(__file__).with_name("pykeen_peer.py"), DATA / "fb15k-237" / "train.tsv.gz")),
    )
    yield at_least(f"an epoch against torchbiggraph 1.0.0 ({edges / ours:,.0f} edges/s)", ours, theirs, 6)
    yield at_least("an epoch against PyKEEN", ours, pykeen, 1)
    yield at_least("2 threads against 1", ours, alone, 1.8)

    reached, starts = [], []
    while len(reached) < 2 or reached[-1] > reached[-2] + 0.002:
        config = {**PBG_TUNED, "num_epochs": len(reached) + 1}
        starts.append(seconds(lambda config=config: pbg("train", exported, config, afresh=not reached)) - tuned)
        reached.append(wb.open_model(exported / "model").evaluate("valid")["mrr"])
    yield "torchbiggraph's start-up and shut-down", f"{statistics.median(starts):.1f} s", "", True
    mrrs: list[float] = []
    while not mrrs or mrrs[-1] < max(0.30, *reached):
        mrrs.append(wb.train(graph, replace(QUICK, epochs=len(mrrs) + 1), threads=2).result().evaluate("valid")["mrr"])
    to_best, to_30 = (1 + int(np.argmax(np.array(mrrs) >= goal)) for goal in (max(reached), 0.30))
    yield at_least(
        f"to tuned torchbiggraph's best validation MRR, {max(reached):.3f}",
        to_best * quick,
        (1 + np.argmax(reached)) * tuned,
        10,
    )
    yield at_least("to validation MRR 0.30, against two of its epochs", to_30 * quick, 2 * theirs, 1)


def against_the_machine(graph: wb.Graph) -> Iterator[Row]:
    square = np.random.default_rng(0).random((3000, 3000), np.float32)
    spec = wb.Embedding(dim=200, batch_negatives=100, uniform_negatives=100, epochs=4)
    with threadpool_limits(2):
        product, epoch = alternately(
            lambda: seconds(lambda: [square @ square for _ in range(5)]), lambda: our_epoch(graph, spec)
        )
    peak, ours = 5 * 2 * 3000**3 / product, 12 * 200 * 200 * graph.num_edges["train"] / epoch  # six products an edge
    yield (
        "share of the matrix-product rate",
        f"{ours / peak:.0%} ({ours / 1e9:.0f} of {peak / 1e9:.0f} GFLOPS)",
        "≥ 65%",
        ours >= 0.65 * peak,
    )


def evaluation(graph: wb.Graph, folder: Path) -> Iterator[Row]:
    model = wb.train(graph, replace(QUICK, epochs=2)).result()
    exported = model.export(folder / "pbg-model", format="pbg")
    theirs, ours = alternately(
        lambda: pbg("evaluate", exported, {"edge_paths": ["edges/test"]})["seconds"], lambda: seconds(model.evaluate)
    )
    yield at_least("filtered evaluation against torchbiggraph's", ours, theirs, 8)


def responsiveness(graph: wb.Graph) -> Iterator[Row]:
    def first_progress() -> float:
        started, run = time.perf_counter(), wb.train(graph)
        while not run.progress.work:
            time.sleep(0.01)
        taken = time.perf_counter() - started
        run.delete()
        return taken

    def returning() -> float:
        taken = seconds(lambda: wb.train(graph, name="returning"))
        wb.attach("returning").delete()
        return taken

    script = "import time; started = time.perf_counter(); import workbench; print(time.perf_counter() - started)"
    found = alternately(lambda: float(python("-c", script)), returning, first_progress)
    for what, taken, limit in zip(
        ("`import workbench`", "`wb.train` returns", "its first progress event"), found, (0.3, 0.5, 2), strict=True
    ):
        yield what, f"{taken:.2f} s", f"≤ {limit} s", taken <= limit

    ring, table = np.arange(1_000_000), np.ones((1_000_000, 100), np.float32)
    spec = wb.Embedding(model="dot", dim=100, epochs=1, batch_negatives=10, uniform_negatives=10, holdout=0)
    model = wb.train(wb.read_edges(np.stack([ring, ring // 1000], axis=1)), spec).result()
    model.neighbors("0")
    product, asking = alternately(
        lambda: seconds(lambda: table @ table[0]), lambda: seconds(lambda: model.neighbors("777"))
    )
    figure = f"{1000 * asking:.0f} ms; one product takes {1000 * product:.0f} ms"
    yield "`neighbors` among 1M × 100", figure, "≤ 2 products + 50 ms", asking <= 2 * product + 0.05
