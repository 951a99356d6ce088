"""UMAP layouts of modest numbers of points, started from a PCA frame or from the layout before."""

import inspect

import numpy as np

from workbench.jobs.context import this_job
from workbench.maps import calls
from workbench.models.frames import geometry

NEIGHBORS = 15
FEWEST_POINTS = NEIGHBORS + 1  # with fewer, a map stays a PCA
MANY_POINTS = 50_000
ROWS_AT_ONCE = 500
DISTANCES_AT_ONCE = 10_000_000
# Of umap-learn 0.6, and several times quicker. Its default scaling of the start is no better, and slow to compile.
NEWER_OPTIMISER = {"compatibility_layout": False, "init_rescale": "isotropic"}


def nearest(queries: np.ndarray, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Exact neighbours and their distances, nearest first. At these sizes that beats building an index."""
    halves = np.einsum("ij,ij->i", points, points) / 2
    indices, distances = np.empty((len(queries), count), np.int32), np.empty((len(queries), count), np.float32)
    step = min(ROWS_AT_ONCE, max(1, DISTANCES_AT_ONCE // len(points)))
    for start in range(0, len(queries), step):
        block, rows = queries[start : start + step], slice(start, start + step)
        gaps = block @ points.T
        np.subtract(halves, gaps, out=gaps)
        if count <= 3:  # a few passes for the minimum are quicker than a partition
            for rank in range(count):
                indices[rows, rank] = found = gaps.argmin(axis=1)
                distances[rows, rank], gaps[np.arange(len(block)), found] = gaps[np.arange(len(block)), found], np.inf
        else:
            found = np.argpartition(gaps, count - 1, axis=1)[:, :count]
            indices[rows] = np.take_along_axis(found, np.take_along_axis(gaps, found, 1).argsort(axis=1), 1)
            distances[rows] = np.take_along_axis(gaps, indices[rows], 1)
        distances[rows] = np.sqrt(np.maximum(2 * distances[rows] + np.einsum("ij,ij->i", block, block)[:, None], 0))
    return indices, distances


def can_lay_out(vectors: np.ndarray) -> bool:
    """Whether enough points are distinct. The first few nearly always settle that."""
    weights = np.linspace(1, 2, vectors.shape[1])
    return any(len(np.unique(some @ weights)) >= FEWEST_POINTS for some in (vectors[:ROWS_AT_ONCE], vectors))


def lay_out(
    vectors: np.ndarray, start: np.ndarray, *, is_layout: bool, neighbors: tuple[np.ndarray, np.ndarray] | None = None
) -> np.ndarray:
    """A layout, aligned with `start`. If that is a layout of nearly these vectors, a few gentle steps suffice."""
    from workbench.maps.worker.umap_loading import load_umap  # a first picture need not wait for numba

    umap, rng = load_umap(), np.random.RandomState(0)
    indices, distances = (
        np.ascontiguousarray(part[:, :NEIGHBORS]) for part in neighbors or nearest(vectors, vectors, NEIGHBORS)
    )
    # The two steps of UMAP.fit. This way the first joins its sets in SciPy, where fit would compile for half a minute.
    graph = umap.fuzzy_simplicial_set(vectors, NEIGHBORS, rng, "euclidean", knn_indices=indices, knn_dists=distances)[0]
    a, b = umap.find_ab_params(spread=1.0, min_dist=0.1)
    is_newer = NEWER_OPTIMISER.keys() <= inspect.signature(umap.simplicial_set_embedding).parameters.keys()
    layout, _ = umap.simplicial_set_embedding(
        vectors,
        graph,
        n_components=2,
        initial_alpha=0.3 if is_layout else 1.0,
        a=a,
        b=b,
        gamma=2.0,  # a repulsion that keeps more true neighbours together than the usual 1
        negative_sample_rate=5,
        n_epochs=60 if is_layout else 200 if len(vectors) <= MANY_POINTS else 150,
        init=(4 * start + rng.normal(0, 1e-3, start.shape)).astype(np.float32),
        random_state=rng,
        metric="euclidean",
        metric_kwds={},
        densmap=False,
        densmap_kwds={},
        output_dens=False,
        parallel=True,
        **NEWER_OPTIMISER if is_newer else {},
    )
    return geometry.align(np.nan_to_num(layout), start)


@calls.compile_umap.implementation
def compile_umap(counts: list[int]) -> None:
    this_job().phase("UMAP")
    for count in counts:
        vectors = np.random.default_rng(0).random((count, 8), np.float32)
        lay_out(vectors, vectors[:, :2], is_layout=True)
