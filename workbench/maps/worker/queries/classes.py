"""Find wrong labels, and label new points. Both learn from a sample of the labelled entities, and stream the rest."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from workbench.errors import InputError
from workbench.jobs.context import this_job
from workbench.maps.worker.groups import members_by_group
from workbench.maps.worker.lifetime import end_with_kernel
from workbench.maps.worker.queries.classifier import Classifier
from workbench.maps.worker.queries.novelty import Novelty
from workbench.maps.worker.queries.space import Space
from workbench.models import calls
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors
from workbench.models.worker.vectors import StoredVectors
from workbench.units import MB

MOST_LEARNT = 20_000  # labelled entities
MOST_BYTES = 100 * MB  # of their vectors, and of their probabilities
FEWEST_OF_CLASS = 50  # that the sample keeps
POINTS_AT_ONCE = 10_000
UNKNOWN = -1


@calls.find_suspects.implementation
def find_suspects(model: ModelFiles, classes: Path, result: Path) -> None:
    end_with_kernel()
    labelled = _Labelled(model, classes)
    entities, labels, sample = labelled.entities, labelled.classes, labelled.sample
    suggested, scores = np.empty(len(entities), int), np.empty(len(entities))

    def judge(rows: np.ndarray, probabilities: np.ndarray) -> None:
        suggested[rows] = probabilities.argmax(axis=1)
        probabilities[np.arange(len(rows)), labels[rows]] = 0
        scores[rows] = probabilities.sum(axis=1).clip(max=1)

    judge(sample, labelled.classifier.held_out)
    others = np.delete(np.arange(len(entities)), sample)
    for rows in _in_parts(others, labelled.at_once):
        judge(rows, labelled.classifier.predict(labelled.space.points(entities[rows])))

    # No other entity can speak for a class of one. It is suspect only if it lies within another class.
    is_single = np.bincount(labels)[labels[sample]] == 1
    if is_single.any() and not is_single.all():
        novelty = Novelty(labelled.points[~is_single], labels[sample][~is_single])
        apart = sample[is_single][novelty.is_unknown(labelled.points[is_single])]
        suggested[apart], scores[apart] = labels[apart], 0

    order = np.argsort(-scores, kind="stable")
    np.savez(result, entities=entities[order], suggested=suggested[order], scores=scores[order])


@calls.classify.implementation
def classify(model: ModelFiles, classes: Path, new: ModelFiles | Path, result: Path) -> None:
    end_with_kernel()
    rows, read = _new_vectors(open_vectors(model)[1], np.flatnonzero(np.load(classes) >= 0), new)
    labelled = _Labelled(model, classes)
    novelty = Novelty(labelled.points, labelled.classes[labelled.sample])
    found, confidences = np.full(len(rows), UNKNOWN), np.zeros(len(rows))
    for part in _in_parts(np.random.default_rng(0).permutation(len(rows)), labelled.at_once):
        vectors, is_meaningful = read(rows[part])
        if labelled.space.is_cosine:
            is_meaningful &= vectors.any(axis=1)
        if is_meaningful.any():
            points = labelled.space.points_of(vectors[is_meaningful])
            is_known = ~novelty.is_unknown(points)
            probabilities = labelled.classifier.predict(points)[is_known]
            known = part[is_meaningful][is_known]
            found[known], confidences[known] = probabilities.argmax(axis=1), probabilities.max(axis=1)
    np.savez(result, rows=rows, classes=found, confidences=confidences)


class _Labelled:
    """The labelled `entities` with their `classes`, and a `classifier` of the `points` at the positions `sample`."""

    def __init__(self, model: ModelFiles, file: Path) -> None:
        self.space = Space(open_vectors(model)[1])
        classes = np.load(file)
        count = int(classes.max()) + 1
        self.entities = self.space.meaningful(np.flatnonzero(classes >= 0))
        self.classes = classes[self.entities]
        if len(self.entities) < 2:
            raise InputError("The labelled entities' vectors are all zeros, or untrained. Label some other entities.")
        fitting = max(2000, MOST_BYTES // (4 * max(self.space.stored.dim, 4 * count)))
        self.at_once = min(POINTS_AT_ONCE, fitting)
        self.sample = _sample(self.classes, min(MOST_LEARNT, fitting))
        self.points = self.space.points(self.entities[self.sample])
        this_job().phase("learning the classes")
        self.classifier = Classifier(self.points, self.classes[self.sample], count)


def _sample(classes: np.ndarray, size: int) -> np.ndarray:
    """Return the positions of about `size` points, in random order. Small classes are kept whole."""
    shuffled = np.random.default_rng(0).permutation(len(classes))
    is_kept = np.arange(len(classes)) < size
    for members in members_by_group(classes[shuffled], 0):
        is_kept[members[: np.clip(size // (classes.max() + 1), 2, FEWEST_OF_CLASS)]] = True
    return shuffled[is_kept]


def _in_parts(rows: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """Yield equal parts of the rows, each in ascending order, and report the progress."""
    done = 0
    for part in np.array_split(rows, -(-len(rows) // most)) if len(rows) else ():
        yield np.sort(part)
        done += len(part)
        this_job().advance(done, len(rows), "points")


def _new_vectors(
    own: StoredVectors, labelled: np.ndarray, new: ModelFiles | Path
) -> tuple[np.ndarray, Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]]:
    """Return the rows to classify, and a function that gives the vectors of some and which of those were trained.

    Of a model with types, the rows are the entities of the types that have labels here.
    """
    if isinstance(new, Path):
        shape = np.load(new, mmap_mode="r").shape
        own.check_width(shape[1])  # the file is mapped anew for each part, so that its pages do not pile up
        return np.arange(shape[0]), lambda rows: (np.load(new, mmap_mode="r")[rows], np.ones(len(rows), bool))

    data, other = open_vectors(new)
    own.check_width(other.dim)
    rows = data.in_source_order(range(data.num_entities))
    wanted = {own.graph.type_names[number] for number in np.unique(own.graph.types_of(labelled))}
    is_wanted = np.array([name in wanted for name in data.type_names])[data.types_of(rows)]
    if not is_wanted.any():
        is_wanted = (rows >= other.clustered.start) & (rows < other.clustered.stop)
    return rows[is_wanted], lambda rows: (other.vectors(rows), ~np.isin(rows, other.untrained))
