"""The default embedding and its reranker on test splits, with no settings; and reranking a large graph under a cap."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import workbench as wb
from measuring import Row, knowledge_graph, seconds, trained
from recommending import TYPES, plays
from scale import generate
from workbench.units import GB, MB

TARGETS = {"wn18rr": (0.46, 0.545), "fb15k-237": (0.345, 0.42), "codex-s": (0.43, 0.49)}  # embedding and reranked
CAP = 2 * GB


def reranked(embedding: Any, **options: Any) -> tuple[wb.Run, float]:
    run = wb.train(embedding.data, wb.Reranker(seed=0), init=embedding, threads=2, **options)
    return run, seconds(run.result)


def calibration_error(model: Any) -> float:
    """Over the top ten of each test query, in ten bins of probability. Training and validation edges are left out."""
    lists = []
    for relation, edges in model.data.edges("test").groupby("relation", observed=True):
        for given, asked in (("head", "tail"), ("tail", "head")):
            top = model.predict(**{given: list(set(edges[given]))}, relation=relation, exclude=["train", "valid"])
            truth = set(zip(edges[given], edges[asked], strict=True))
            lists.append(top.assign(is_true=[pair in truth for pair in zip(top["query"], top["name"], strict=True)]))
    table = pd.concat(lists)
    errors = (table["probability"] - table["is_true"]).groupby((10 * table["probability"]).astype(int).clip(upper=9))
    return float(errors.sum().abs().sum() / len(table))


def of_a_knowledge_graph(name: str, folder: Path) -> Iterator[Row]:
    embedding, training = trained(knowledge_graph(name), wb.Embedding(seed=0))
    run, reranking = reranked(embedding)
    for what, model, target in zip(("embedding", "reranked"), (embedding, run.result()), TARGETS[name], strict=True):
        test = model.evaluate()
        figure = f"{test['mrr']:.4f} (Hits@1 {test['hits@1']:.3f}, Hits@10 {test['hits@10']:.3f})"
        yield f"test MRR on {name}, {what}", figure, f"≥ {target}", test["mrr"] >= target
    figure = f"{reranking / training:.1f}× ({reranking:.0f} s against {training:.0f} s)"
    yield "its reranking's time, against the embedding's", figure, "≤ 3×", reranking <= 3 * training
    error = calibration_error(run.result())
    yield "its calibration error", f"{error:.3f}", "< 0.03", error < 0.03


def of_lastfm(folder: Path) -> Iterator[Row]:
    train, test = plays()
    graph = wb.read_edges(train, test=test, types=TYPES)
    # With one thread, the seed gives the same embedding in both runs.
    embedding, from_scratch = (
        wb.train(graph, spec(seed=0), threads=1).result() for spec in (wb.Embedding, wb.Reranker)
    )
    models = {"over that embedding": reranked(embedding)[0].result(), "from scratch": from_scratch}
    before = embedding.metrics(k=20).loc["tail", "recall@20"]
    yield "recall@20 on Last.fm, embedding", f"{before:.4f}", "≥ 0.28", before >= 0.28
    for how, model in models.items():
        after = model.metrics(k=20).loc["tail", "recall@20"]
        figure = f"{after:.4f}" if model.settings["reranks"] else f"{after:.4f}, ranking as its embedding"
        yield f"the same, reranked {how}", figure, "no worse", after >= before


def of_a_large_graph(folder: Path) -> Iterator[Row]:
    """Only the reranking is timed, so its embedding gets one epoch."""
    times = []
    for entities in (100_000, 1_000_000):
        graph = wb.read_edges(generate(folder / f"{entities}.tsv", entities, 10 * entities), memory=CAP)
        run, took = reranked(wb.train(graph, wb.Embedding(epochs=1, seed=0), memory=CAP).result(), memory=CAP)
        times.append(took)
    peak = run.usage["memory"].max()
    yield "peak memory of reranking 10 million edges", f"{peak / MB:,.0f} MB", "≤ 2 GB", peak <= CAP
    figure = f"{times[1] / times[0]:.1f}× ({times[1]:.0f} s against {times[0]:.0f} s)"
    yield "its time, against that for a tenth of the graph", figure, "≤ 12×", times[1] <= 12 * times[0]


ROWS = {name: partial(of_a_knowledge_graph, name) for name in TARGETS} | {
    "lastfm": of_lastfm,
    "large": of_a_large_graph,
}
