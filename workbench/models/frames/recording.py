"""Record vectors for the live map, each time with a PCA frame, so that there is a map at once.

A frame is the 2-D coordinates of the points of a map at one moment.
"""

from dataclasses import replace

import numpy as np

from workbench.models.frames import geometry
from workbench.models.frames.folder import Frame, MapFolder
from workbench.store.files import Json, remove

MOST_SNAPSHOTS = 40  # steps that are kept, for replaying the training on the map
KINDS = ("pca", "umap", "vectors")


def record(folder: MapFolder, step: int, vectors: np.ndarray, facts: Json, columns: bytes | None = None) -> None:
    """Add a step to the map. Any later steps are removed: they belong to an attempt that is being done again.

    `vectors` is [points, dimensions]. `facts` is the frame's metadata, with the keys that `Frame` lists.
    """
    steps = [old for old in folder.steps("pca") if old < step]
    previous = folder.read("pca", steps[-1]) if steps else None
    align_with = previous.values if previous and previous.has_points_of(facts) else None
    vectors = geometry.prepare(vectors, facts["metric"])
    unwanted = [old for old in folder.steps("pca") if old >= step]
    if len(steps) >= MOST_SNAPSHOTS:
        unwanted.append(_least_missed([*steps, step]))
    _drop(folder, unwanted)
    folder.write("vectors", step, Frame(vectors.astype(np.float16), facts))
    folder.write("pca", step, Frame(geometry.align(geometry.pca(vectors), align_with), facts, columns=columns))
    if unwanted and "images" in facts:
        _drop_unused_images(folder)


def rewind(folder: MapFolder, epoch: float, keep: set[int]) -> None:
    """Drop the frames from this epoch on, except those at the steps in `keep`."""
    frames = {step: folder.read("pca", step) for step in folder.steps("pca") if step not in keep}
    _drop(folder, [step for step, frame in frames.items() if frame and (frame.facts["epoch"] or 0) >= epoch])


def relabel(folder: MapFolder, steps: list[int], epoch: float | None) -> None:
    """Set the epoch of these steps. Only their PCA files are written, since UMAP frames take it from there."""
    for step in steps:
        frame = folder.read("pca", step)
        if frame and frame.facts["epoch"] != epoch:
            folder.write("pca", step, replace(frame, facts={**frame.facts, "epoch": epoch}))


def _least_missed(steps: list[int]) -> int:
    """Return the inner step whose removal leaves the smallest gap. Early gaps count more: more changes then."""
    gaps = [(after - before) / np.sqrt(after) for before, after in zip(steps, steps[2:], strict=False)]
    return steps[1 + int(np.argmin(gaps))]


def _drop_unused_images(folder: MapFolder) -> None:
    """Images that differ in each frame, as a generator's do, go with their frame."""
    files = set(folder.path.glob(folder.images_file("*").name))
    if len(files) > 1:
        frames = filter(None, (folder.read("pca", step) for step in folder.steps("pca")))
        for file in files - {folder.images_file(frame.facts.get("images", "")) for frame in frames}:
            remove(file)


def _drop(folder: MapFolder, steps: list[int]) -> None:
    for step in steps:
        for kind in KINDS:
            remove(folder.file(kind, step))
