"""UMAP layouts of modest numbers of points, started from a PCA frame or from the layout before."""

import inspect

import numpy as np

from workbench.jobs.context import this_job
from workbench.maps import calls
from workbench.models.frames import geometry

NEIGHBORS = 15
FEWEST_POINTS = NEIGHBORS + 1  # with fewer, a map stays a PCA
MANY_POINTS = 50_000  # with more, a layout gets fewer epochs
ROWS_AT_ONCE = 500
DISTANCES_AT_ONCE = 10_000_000
# Options for the optimiser of umap-learn 0.6, which is several times quicker. Its default scaling of the start is no
# better than "isotropic", and slow to compile.
NEWER_OPTIMISER = {"compatibility_layout": False, "init_rescale": "isotropic"}


def nearest(queries: np.ndarray, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of each query's nearest `points` and their Euclidean distances, as [queries, count] arrays.

    The nearest comes first. The search is exact, which at these sizes is quicker than building an index.
    """
    half_squares = np.einsum("ij,ij->i", points, points) / 2
    indices, distances = np.empty((len(queries), count), np.int32), np.empty((len(queries), count), np.float32)
    step = min(ROWS_AT_ONCE, max(1, DISTANCES_AT_ONCE // len(points)))
    for start in range(0, len(queries), step):
        rows = slice(start, start + step)
        block = queries[rows]
        # |point|² / 2 − query · point is half the squared distance, less a constant of the query.
        costs = block @ points.T
        np.subtract(half_squares, costs, out=costs)
        if count <= 3:  # a few passes for the minimum are quicker than a partition
            each_query = np.arange(len(block))
            for rank in range(count):
                best = costs.argmin(axis=1)
                indices[rows, rank] = best
                distances[rows, rank] = costs[each_query, best]
                costs[each_query, best] = np.inf
        else:
            top_k = np.argpartition(costs, count - 1, axis=1)[:, :count]
            indices[rows] = np.take_along_axis(top_k, np.take_along_axis(costs, top_k, 1).argsort(axis=1), 1)
            distances[rows] = np.take_along_axis(costs, indices[rows], 1)
        distances[rows] = np.sqrt(np.maximum(2 * distances[rows] + np.einsum("ij,ij->i", block, block)[:, None], 0))
    return indices, distances


def can_lay_out(vectors: np.ndarray) -> bool:
    """Return whether enough points are distinct for UMAP. The first few nearly always settle that."""
    weights = np.linspace(1, 2, vectors.shape[1])  # a weighted sum serves as a hash of a vector
    return any(len(np.unique(part @ weights)) >= FEWEST_POINTS for part in (vectors[:ROWS_AT_ONCE], vectors))


def lay_out(
    vectors: np.ndarray, start: np.ndarray, *, is_layout: bool, neighbors: tuple[np.ndarray, np.ndarray] | None = None
) -> np.ndarray:
    """Return a UMAP layout that starts from the coordinates `start`, and is aligned with them.

    is_layout: whether `start` is a UMAP of nearly these vectors, in which case a few gentle steps suffice.
    neighbors: the indices and distances of each point's nearest, if they are known.
    """
    from workbench.maps.worker.umap_loading import load_umap  # a first picture need not wait for numba

    umap = load_umap()
    rng = np.random.RandomState(0)
    if neighbors is None:
        neighbors = nearest(vectors, vectors, NEIGHBORS)
    indices, distances = (np.ascontiguousarray(part[:, :NEIGHBORS]) for part in neighbors)
    if is_layout:
        learning_rate, epochs = 0.3, 60
    elif len(vectors) <= MANY_POINTS:
        learning_rate, epochs = 1.0, 200
    else:
        learning_rate, epochs = 1.0, 150
    # The two steps of UMAP.fit. This way the first joins its sets in SciPy, where fit would compile for half a minute.
    graph = umap.fuzzy_simplicial_set(vectors, NEIGHBORS, rng, "euclidean", knn_indices=indices, knn_dists=distances)[0]
    a, b = umap.find_ab_params(spread=1.0, min_dist=0.1)
    is_newer = NEWER_OPTIMISER.keys() <= inspect.signature(umap.simplicial_set_embedding).parameters.keys()
    optimiser_options = NEWER_OPTIMISER if is_newer else {}
    layout, _ = umap.simplicial_set_embedding(
        vectors,
        graph,
        n_components=2,
        initial_alpha=learning_rate,
        a=a,
        b=b,
        gamma=2.0,  # a repulsion that keeps more true neighbours together than the usual 1
        negative_sample_rate=5,
        n_epochs=epochs,
        init=(4 * start + rng.normal(0, 1e-3, start.shape)).astype(np.float32),
        random_state=rng,
        metric="euclidean",
        metric_kwds={},
        densmap=False,
        densmap_kwds={},
        output_dens=False,
        parallel=True,
        **optimiser_options,
    )
    return geometry.align(np.nan_to_num(layout), start)


@calls.compile_umap.implementation
def compile_umap(counts: list[int]) -> None:
    """Lay out these numbers of random points, so that the compiled code is cached before the first map."""
    this_job().phase("UMAP")
    for count in counts:
        vectors = np.random.default_rng(0).random((count, 8), np.float32)
        lay_out(vectors, vectors[:, :2], is_layout=True)
