"""A start for UMAP that has the large groups apart: a layout of a few hundred centres, with each point at its own.

A PCA folds all but the largest groups onto each other. UMAP looks only at near neighbours and cannot unfold them, so
it would shuffle the islands of those groups together.
"""

import numpy as np

from workbench.maps.worker.groups import k_means, means
from workbench.maps.worker.layout import can_lay_out
from workbench.models.frames import geometry

FEWEST_POINTS = 2500  # with fewer, UMAP sorts the groups out by itself
POINTS_PER_CENTRE = 25
MOST_CENTRES = 400
PERPLEXITY = 30
JITTER = 0.03  # of the layout's spread


def outlined(vectors: np.ndarray, pca: np.ndarray) -> np.ndarray:
    """Return coordinates to start from, which are lined up with those of the PCA."""
    if len(vectors) < FEWEST_POINTS:
        return pca
    centres, groups = k_means(vectors, min(MOST_CENTRES, len(vectors) // POINTS_PER_CENTRE))
    used, groups = np.unique(groups, return_inverse=True)
    if not can_lay_out(centres[used]):
        return pca
    from sklearn.manifold import TSNE  # UMAP would compile other code for so few points

    start = means(pca, groups)
    tsne = TSNE(perplexity=min(PERPLEXITY, len(used) / 4), init=1e-4 * start, max_iter=400, random_state=0, n_jobs=1)
    layout = geometry.align(np.nan_to_num(tsne.fit_transform(centres[used])), start)
    return layout[groups] + JITTER * np.random.default_rng(0).standard_normal(pca.shape, np.float32)
