"""Wrong labels against cleanlab, unknown cell types beside 15 neighbours, and the duplicates among a million vectors.

The peers get the same vectors and labels.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import workbench as wb
from batches import kang, vectors_of
from maps import CAP, MILLION, WIDTH
from measuring import DATA, SEEDS, Row, added_memory, python
from sentences import KEPT, encode
from workbench.units import MB

FLIPPED = 0.05
PLANTED = 0.01  # the share of the vectors that are near copies


def banking77() -> tuple[np.ndarray, np.ndarray]:
    table, file = pd.read_csv(DATA / "banking77" / "train.csv.gz"), KEPT.with_name("banking77-minilm.npy")
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, encode(table["text"].tolist()))
    return np.load(file), pd.factorize(table["category"])[0]


def mnist() -> tuple[np.ndarray, np.ndarray]:
    with np.load(DATA / "mnist-test" / "mnist.npz") as stored:
        return stored["images"].reshape(-1, 784) / np.float32(255), stored["labels"].astype(int)


def flipped(labels: np.ndarray, seed: int) -> np.ndarray:
    rng, count = np.random.default_rng(seed), labels.max() + 1
    is_flipped = rng.permutation(len(labels)) < FLIPPED * len(labels)
    return np.where(is_flipped, (labels + rng.integers(1, count, len(labels))) % count, labels)


def our_scores(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    table = pd.DataFrame({"name": [f"row-{row}" for row in range(len(labels))], "label": labels})
    return wb.read_vectors(vectors, metadata=table).suspects("label")["score"][table["name"]].to_numpy()


def held_out_probabilities(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return cross_val_predict(LogisticRegression(max_iter=1000), vectors, labels, cv=5, method="predict_proba")


def cleanlab_scores(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Label quality, from the held-out probabilities of scikit-learn's logistic regression."""
    from cleanlab.rank import get_label_quality_scores

    return 1 - get_label_quality_scores(labels, held_out_probabilities(vectors, labels))


def against_cleanlab(title: str, vectors: np.ndarray, labels: np.ndarray) -> Iterator[Row]:
    trials = [flipped(labels, seed) for seed in SEEDS]
    ours, theirs = (
        fmean(average_precision_score(given != labels, scores(vectors, given)) for given in trials)
        for scores in (our_scores, cleanlab_scores)
    )
    what = f"{title} with 5% of labels flipped: average precision of suspects"
    yield what, f"{ours:.3f}; cleanlab {theirs:.3f}", "≥ cleanlab", ours >= theirs


def sentences(_: Path) -> Iterator[Row]:
    yield from against_cleanlab("Banking77", *banking77())


def pixels(_: Path) -> Iterator[Row]:
    yield from against_cleanlab("MNIST's pixels", *mnist())


def reviewed(_: Path) -> Iterator[Row]:
    reviews = pd.read_csv(DATA / "mnist-test" / "reviewed.tsv", sep="\t")
    errors = reviews.loc[reviews["votes_for_label"] < 3, "row"]
    ours, theirs = (
        sorted(pd.Series(scores(*mnist())).rank(ascending=False)[errors].astype(int))
        for scores in (our_scores, cleanlab_scores)
    )
    figure = f"{ours}, median {np.median(ours):.0f}; cleanlab's median {np.median(theirs):.0f}"
    yield f"ranks of MNIST's {len(errors)} reviewed errors among 10,000", figure, "reported", True


def judged(title: str, missing: str, labels: pd.Series, peer_labels: np.ndarray, truth: pd.Series) -> Row:
    is_other = truth != missing
    found, lost = labels[~is_other].isna().mean(), labels[is_other].isna().mean()
    ours, theirs = ((truth == own)[is_other & labels.notna()].mean() for own in (labels, peer_labels))
    return (
        f"{title}, without {missing}: unknown among them and among the others; accuracy on the rest",
        f"{found:.0%} and {lost:.1%}; {ours:.3f}, 15 neighbours {theirs:.3f}",
        "≥ 80% and ≤ 10%; ≥ 15 neighbours",
        found >= 0.8 and lost <= 0.1 and ours >= theirs,
    )


def by_neighbors(known: pd.DataFrame, types: pd.Series, new: pd.DataFrame) -> np.ndarray:
    return KNeighborsClassifier(15, metric="cosine").fit(known, types[known.index]).predict(new)


def halves(count: int) -> np.ndarray:
    return np.random.default_rng(0).random(count) < 0.5


def unknown_types(_: Path) -> Iterator[Row]:
    """All cells are embedded together, with no labels. The reference is a random half of them, less one type."""
    data = kang()
    vectors = vectors_of(data, 0)
    types, is_reference = data.obs["type"][vectors.index], halves(len(vectors))
    for missing in sorted(set(types)):
        known, new = vectors[is_reference & (types != missing)], vectors[~is_reference]
        labels = wb.read_vectors(known, metadata=types[known.index].to_frame()).classify(new, "type")["label"]
        yield judged("Kang", missing, labels, by_neighbors(known, types, new), types[new.index])


def embedded_later(_: Path) -> Iterator[Row]:
    """The reference is trained by itself, so its space has never seen the type. `embed` places the other half."""
    data = kang()
    types, is_reference = data.obs["type"], halves(len(data))
    for missing in sorted(set(types)):
        reference = wb.read_cells(data[is_reference & (types != missing)].copy(), batch="batch")
        model = wb.train(reference, threads=2).result()
        placed = model.embed(data[~is_reference].copy(), threads=2).result()
        known, new = model.vectors(type="cell"), placed.vectors(type="cell")
        labels = model.classify(placed, "type")["label"]
        yield judged("Kang, embedded later", missing, labels, by_neighbors(known, types, new), types[new.index])


def generate(folder: Path, count: int) -> None:
    """Points around 1,000 centres. The last hundredth are near copies of the first, at a cosine of about 0.99."""
    rng, planted = np.random.default_rng(0), int(PLANTED * count)
    vectors = rng.standard_normal((1000, WIDTH), np.float32)[rng.integers(1000, size=count)]
    vectors += rng.standard_normal((count, WIDTH), np.float32)
    vectors[-planted:] = vectors[:planted] + 0.2 * rng.standard_normal((planted, WIDTH), np.float32)
    np.save(folder / "vectors.npy", vectors)


def search(folder: Path, count: int) -> dict[str, float]:
    """In an interpreter of its own, so that the memory of generating does not count."""
    model, planted = wb.read_vectors(folder / "vectors.npy", memory=CAP), int(PLANTED * count)
    started = time.perf_counter()
    with added_memory(Path(os.environ["WORKBENCH_HOME"])) as added:
        groups = model.duplicates()["group"].rename(index=int)
    seconds = time.perf_counter() - started
    originals, copies = (groups.reindex(range(start, start + planted)).to_numpy() for start in (0, count - planted))
    found = int((originals == copies).sum())
    return {"memory": added[0], "seconds": seconds, "found": found / planted, "others": len(groups) - 2 * found}


def duplicates(folder: Path, count: int = MILLION) -> Iterator[Row]:
    python(__file__, "generate", folder, count)
    used = json.loads(python(__file__, "search", folder, count))
    figure = f"{used['memory'] / MB:,.0f} MB, {used['seconds']:.0f} s"
    yield f"duplicates among {count:,} × {WIDTH}", figure, "≤ 2 GB", used["memory"] <= CAP
    figure = f"{used['found']:.2%}, and {used['others']} other rows"
    yield "planted near copies found", figure, "≥ 99%, and none", used["found"] >= 0.99 and not used["others"]


ROWS = {
    "banking77": sentences,
    "mnist": pixels,
    "reviewed": reviewed,
    "kang": unknown_types,
    "embedded": embedded_later,
    "duplicates": duplicates,
}

if __name__ == "__main__":
    steps = {step.__name__: step for step in (generate, search)}
    print(json.dumps(steps[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))))
