"""Record vectors for the live map, each time with a PCA frame, so that there is a map at once."""

import numpy as np

from workbench.models.frames import geometry
from workbench.models.frames.folder import Frame, MapFolder
from workbench.store.files import Json, remove

MOST_SNAPSHOTS = 40
KINDS = ("pca", "umap", "vectors")


def record(folder: MapFolder, step: int, vectors: np.ndarray, facts: Json) -> None:
    """Add step `step`. Any later ones belong to an attempt that is being done again, and go."""
    steps = [old for old in folder.steps("pca") if old < step]
    previous = folder.read("pca", steps[-1]) if steps else None
    before = previous.values if previous and previous.facts["points"] == facts["points"] else None
    vectors = geometry.prepare(vectors, facts["metric"])
    unwanted = [old for old in folder.steps("pca") if old >= step]
    if len(steps) >= MOST_SNAPSHOTS:  # drop the one that is missed least; early steps change more, so count more
        gaps = [(after - last) / np.sqrt(after) for last, after in zip(steps, [*steps[2:], step], strict=False)]
        unwanted.append(steps[1 + int(np.argmin(gaps))])
    _drop(folder, unwanted)
    folder.write("vectors", step, Frame(vectors.astype(np.float16), facts))
    folder.write("pca", step, Frame(geometry.align(geometry.pca(vectors), before), facts))


def rewind(folder: MapFolder, epoch: float, keep: set[int]) -> None:
    """Drop the frames from this epoch on, except those at the steps in `keep`."""
    frames = {step: folder.read("pca", step) for step in folder.steps("pca") if step not in keep}
    _drop(folder, [step for step, frame in frames.items() if frame and (frame.facts["epoch"] or 0) >= epoch])


def relabel(folder: MapFolder, steps: list[int], epoch: float | None) -> None:
    """A frame's epoch is the one in its PCA file."""
    for step in steps:
        if (frame := folder.read("pca", step)) and frame.facts["epoch"] != epoch:
            folder.write("pca", step, Frame(frame.values, {**frame.facts, "epoch": epoch}))


def _drop(folder: MapFolder, steps: list[int]) -> None:
    for step in steps:
        for kind in KINDS:
            remove(folder.file(kind, step))
