"""Training with no settings, against cheap baselines."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd

import baselines
import workbench as wb
from measuring import DATA, SEEDS, Row, knowledge_graph, trained

MOST_SPREAD = 0.015


def knowledge(name: str, target: float, folder: Path) -> Iterator[Row]:
    graph = knowledge_graph(name)
    models, times = zip(*(trained(graph, wb.Embedding(seed=seed)) for seed in SEEDS), strict=True)
    mrrs, popularity = [model.evaluate()["mrr"] for model in models], models[0].metrics().baseline_mrr["both"]
    yield f"{name}, MRR", f"{fmean(mrrs):.4f} (popularity {popularity:.3f})", f"≥ {target:.3f}", fmean(mrrs) >= target
    yield f"{name}, range of the seeds", f"{np.ptp(mrrs):.3f}", f"≤ {MOST_SPREAD}", np.ptp(mrrs) <= MOST_SPREAD
    yield f"{name}, time", f"{fmean(times):.0f} s", "≤ 2 min", fmean(times) <= 120


def lastfm(folder: Path) -> Iterator[Row]:
    files = [DATA / "lastfm" / f"{split}.tsv.gz" for split in ("train", "test")]
    train, test = (pd.read_csv(file, sep="\t", header=None) for file in files)
    sides = [pd.Index(pd.concat([train[end], test[end]]).unique()) for end in (0, 1)]
    held = train.sample(frac=0.1, random_state=0)
    known, wanted, rest, valid = (
        baselines.matrix(part, *sides) for part in (train, test, train.drop(held.index), held)
    )
    penalty = max((30, 100, 300, 1000), key=lambda own: baselines.recall(baselines.ease(rest, own), rest, valid))
    ease = baselines.recall(baselines.ease(known, penalty), known, wanted)
    graph = wb.read_edges(files[0], test=files[1], types=("user", "artist"))
    for what, given, target in [("", {}, 0.28), (", ignoring the play counts", {"weight_power": 0}, 0.263)]:
        models, times = zip(*(trained(graph, wb.Embedding(seed=seed, **given)) for seed in SEEDS), strict=True)
        found = pd.DataFrame(model.metrics(k=20).loc["tail"] for model in models).mean()
        ours, others = found["recall@20"], f"EASE {ease:.3f}, popularity {found['baseline_recall@20']:.3f}"
        figure = f"{ours:.3f} ({others}) in {fmean(times):.0f} s"
        yield f"Last.fm, recall@20{what}", figure, f"≥ EASE and {target}", ours >= max(ease, target)


def hetionet(folder: Path) -> Iterator[Row]:
    """A split follows from the entities' order, so each seed shuffles the edges and the nodes."""
    edges, nodes = (pd.read_csv(DATA / "hetionet-sample" / name, sep="\t") for name in ("edges.sif.gz", "nodes.tsv.gz"))
    found = []
    for seed in range(5):
        own, listed = (table.sample(frac=1, random_state=seed) for table in (edges, nodes))
        graph = wb.read_edges(own, nodes=listed, types="kind", test=0.2)
        model, took = trained(graph, wb.Embedding(seed=seed))
        treats = model.metrics(by="relation").loc["CtD", "tail"]
        found.append((treats["mrr"], treats["baseline_mrr"], _by_degree(graph, nodes), took))
    ours, popularity, degree, took = np.mean(found, axis=0)
    figure = f"{ours:.3f} (degree {degree:.3f}, popularity in the relation {popularity:.3f}) in {took:.0f} s"
    yield "Hetionet, MRR of the diseases that a compound treats", figure, "above both", ours > max(degree, popularity)


def _by_degree(graph: wb.Graph, nodes: pd.DataFrame) -> float:
    train, test = graph.edges("train"), graph.edges("test")
    diseases = nodes["id"][nodes["kind"] == "Disease"]
    degrees = pd.concat([train["head"], train["tail"]]).value_counts().reindex(diseases, fill_value=0)
    known, ranks = pd.concat([train, test]).query("relation == 'CtD'"), []
    for compound, _, disease in test.query("relation == 'CtD'")[["head", "relation", "tail"]].to_numpy():
        rivals = degrees.drop(known["tail"][known["head"] == compound])
        ranks.append(1 + (rivals > degrees[disease]).sum() + (rivals == degrees[disease]).sum() / 2)
    return fmean(1 / rank for rank in ranks)


TARGETS = {"fb15k-237": 0.345, "wn18rr": 0.46, "codex-s": 0.43, "umls": 0.95}
ROWS = {name: partial(knowledge, name, target) for name, target in TARGETS.items()}
ROWS |= {"lastfm": lastfm, "hetionet": hetionet}
