"""Training and evaluation against PyPI's torchbiggraph and PyKEEN, and how soon the library answers."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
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
    trained,
)
from workbench.jit import processor

COMPLEX = {"relations": [{"name": "all", "lhs": "entity", "rhs": "entity", "operator": "complex_diagonal"}], "lr": 0.1}
PBG_SAME = {**COMPLEX, "dimension": 100, "num_batch_negs": 50, "num_uniform_negs": 50}
PBG_TUNED = {**COMPLEX, "dimension": 200, "num_batch_negs": 0, "num_uniform_negs": 200}
SAME = wb.Embedding("complex", dim=100, loss="softmax", batch_negatives=50, uniform_negatives=50, cross_negatives=False)


def our_epoch(graph: wb.Graph, spec: wb.Embedding, threads: int = 2) -> float:
    taken = epoch_seconds(run := wb.train(graph, spec, threads=threads))
    run.delete()
    return taken


def _exported(graph: wb.Graph, folder: Path) -> Path:
    return folder / "pbg" if (folder / "pbg").exists() else graph.export(folder / "pbg")


def against_pbg(folder: Path) -> Iterator[Row]:
    exported = _exported(graph := knowledge_graph(), folder)
    theirs, ours, alone = alternately(
        lambda: pbg_epoch_seconds(exported, PBG_SAME),
        lambda: our_epoch(graph, SAME),
        lambda: our_epoch(graph, replace(SAME, epochs=4), threads=1),
    )
    what = f"an epoch against torchbiggraph 1.0.0 ({graph.num_edges['train'] / ours:,.0f} edges/s)"
    yield at_least(what, ours, theirs, 10 if processor.HAS_BFLOAT16 else 7)
    yield at_least("2 threads against 1", ours, alone, 1.8)
    if not processor.GAINS_BY_BFLOAT16:
        yield "bfloat16 against float32", "not run: this processor has no quick bfloat16 products", "", True
        return
    exact, ours = alternately(
        lambda: our_epoch(graph, replace(SAME, precision="float32")), lambda: our_epoch(graph, SAME)
    )
    yield at_least("bfloat16 against float32", ours, exact, 1)


def against_pykeen(_: Path) -> Iterator[Row]:
    graph, file = knowledge_graph(), DATA / "fb15k-237" / "train.tsv.gz"
    theirs, ours = alternately(
        lambda: graph.num_edges["train"] * float(python(Path(__file__).with_name("pykeen_peer.py"), file)),
        lambda: our_epoch(graph, replace(SAME, epochs=8)),
    )
    yield at_least("an epoch against PyKEEN", ours, theirs, 1)


def to_equal_quality(folder: Path) -> Iterator[Row]:
    """By the clock, from the call to the result. Only the peer has tuned settings, and its imports are left out."""
    exported, reached = _exported(graph := knowledge_graph(), folder), []
    while len(reached) < 2 or reached[-1] > reached[-2] + 0.002:
        pbg("train", exported, {**PBG_TUNED, "num_epochs": len(reached) + 1}, afresh=not reached)
        reached.append(wb.open_model(exported / "model").evaluate("valid")["mrr"])
    specs = (replace(SAME, epochs=epochs, seed=0) for epochs in range(1, 30))
    spec = next(spec for spec in specs if trained(graph, spec)[0].evaluate("valid")["mrr"] >= max(reached))
    config = {**PBG_TUNED, "num_epochs": 1 + int(np.argmax(reached))}
    theirs, ours = alternately(lambda: pbg("train", exported, config)["seconds"], lambda: trained(graph, spec)[1])
    epochs = f"{spec.epochs} epochs against {config['num_epochs']}"
    yield at_least(f"to tuned torchbiggraph's best validation MRR, {max(reached):.3f} ({epochs})", ours, theirs, 10)


def partitions(_: Path) -> Iterator[Row]:
    graphs = [wb.read_edges(next((DATA / "umls").glob("train.tsv*")), partitions=count) for count in (1, 64)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        whole, cut = alternately(*(partial(our_epoch, graph, wb.Embedding(epochs=3), 1) for graph in graphs))
    is_warned = any("partitions=1" in str(warning.message) for warning in caught)
    figure = f"{cut / whole:.0f}× ({cut:.2g} s against {whole:.2g} s), {'with a' if is_warned else 'with no'} warning"
    yield "an epoch of UMLS in 64 partitions against one", figure, "< 10×, or a warning", cut < 10 * whole or is_warned


def against_the_machine(_: Path) -> Iterator[Row]:
    graph, square = knowledge_graph(), np.random.default_rng(0).random((3000, 3000), np.float32)
    spec = wb.Embedding(dim=200, batch_negatives=100, uniform_negatives=100, cross_negatives=False, epochs=4)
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


def evaluation(folder: Path) -> Iterator[Row]:
    model = wb.train(knowledge_graph(), replace(SAME, epochs=2)).result()
    exported = model.export(folder / "pbg-model", format="pbg")
    theirs, ours = alternately(
        lambda: pbg("evaluate", exported, {"edge_paths": ["edges/test"]})["seconds"], lambda: seconds(model.evaluate)
    )
    yield at_least("filtered evaluation against torchbiggraph's", ours, theirs, 8)


def responsiveness(_: Path) -> Iterator[Row]:
    graph = knowledge_graph()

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


ROWS = {
    "pbg": against_pbg,
    "pykeen": against_pykeen,
    "quality": to_equal_quality,
    "partitions": partitions,
    "machine": against_the_machine,
    "evaluation": evaluation,
    "responsiveness": responsiveness,
}
