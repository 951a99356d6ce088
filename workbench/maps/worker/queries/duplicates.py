"""Find exact and near copies among a model's entities, within each type.

A point's limit is the distance up to which another point is its copy. A threshold gives all points the same limit.
Without one, each gets its own from its surroundings, so that no rule depends on the kind or the scale of the vectors.
"""

from pathlib import Path

import numpy as np
import xxhash

from workbench.errors import InputError
from workbench.jobs.context import this_job
from workbench.maps.worker.groups import renumbered
from workbench.maps.worker.landmarks import fixed_sample
from workbench.maps.worker.layout import nearest
from workbench.maps.worker.lifetime import end_with_kernel
from workbench.maps.worker.queries.pairs import Cells
from workbench.maps.worker.queries.space import SAMPLE, Space, mean_square_distance
from workbench.models import calls
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors
from workbench.models.worker.vectors import squares

AROUND = 30  # a point's surroundings reach to its 30th neighbour
TIMES_NEARER = 3  # than that neighbour, a copy is at least
BY_CHANCE = 0.001  # the most points that may get a copy just because their surroundings are crowded
ALWAYS_NEAR = 0.01  # of the usual distance between any two points. This finds groups of more than AROUND copies
LEAST_COSINE = 0.95
ROUNDING = 3e-7  # the distance that float32 may put between two vectors of the same direction


@calls.find_duplicates.implementation
def find_duplicates(model: ModelFiles, threshold: float | None, result: Path) -> None:
    end_with_kernel()
    data, stored = open_vectors(model)
    space = Space(stored)
    limit = None if threshold is None else _as_distance(threshold, space)

    first_copy = np.arange(data.num_entities)  # an entity that stands for each one's group
    for span in map(data.span, range(len(data.type_names))):
        entities = space.meaningful(np.arange(span.start, span.stop))
        if span.start in stored.clustered and len(entities):
            distinct, same_as = _distinct(space, entities)
            this_job().phase("comparing")
            if limit is None:
                most = _as_distance(LEAST_COSINE, space) if space.is_cosine else np.inf
                groups = _groups_by_surroundings(space, distinct, most)
            else:
                groups = Cells(space, distinct).groups(np.full(len(distinct), limit, np.float32))
            first_copy[entities] = distinct[_first_members(groups)][same_as]

    entities = data.in_source_order(range(data.num_entities))
    groups = _first_members(first_copy[entities])
    sizes = np.bincount(groups)[groups]
    order = np.lexsort((groups, -sizes))[: (sizes > 1).sum()]
    np.savez(result, entities=entities[order], groups=renumbered(_first_members(groups[order])))


def _as_distance(threshold: float, space: Space) -> float:
    """Convert a score, as `neighbors` gives it, to a distance between points."""
    if space.is_cosine:
        if not 0 < threshold <= 1:
            raise InputError(f"threshold={threshold:g} must be a cosine above 0 and up to 1, such as 0.98.")
        return np.sqrt(2 - 2 * threshold) + ROUNDING
    if threshold > 0:
        raise InputError(
            f"This model compares by distance, so a threshold is minus a distance, as the scores of neighbors are. For "
            f"copies within {threshold:g} of each other, pass threshold={-threshold:g}."
        )
    return -threshold


def _distinct(space: Space, entities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one entity for each distinct vector, in ascending order, and the position of each entity's among them."""
    rows = (row for _, block in space.stored.blocks(entities) for row in block)
    firsts = _first_members(np.fromiter((xxhash.xxh3_64_intdigest(row.tobytes()) for row in rows), np.uint64))
    positions, same_as = np.unique(firsts, return_inverse=True)
    return entities[positions], same_as


def _first_members(groups: np.ndarray) -> np.ndarray:
    """Return, for each point, the position of the first in its group."""
    _, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
    return firsts[numbers]


def _groups_by_surroundings(space: Space, entities: np.ndarray, most: float) -> np.ndarray:
    """Return each entity's group, with no limit above `most`.

    A chain, whose links are close though its ends are not, is a dense stretch of the data. The points of chains are
    searched again by themselves, with lower limits.
    """
    cells = Cells(space, entities)
    limits = _limits(space, entities, cells).clip(max=most).clip(ROUNDING * space.is_cosine)
    groups = _first_members(cells.groups(limits))

    followers = np.flatnonzero(groups != np.arange(len(groups)))
    is_far = np.zeros(len(groups), bool)
    for rows, points in space.blocks(entities[followers]):
        own, firsts = followers[rows], groups[followers[rows]]
        distances = np.sqrt(squares(points - space.points(entities[firsts])))
        is_far[own] = distances > 2 * np.maximum(limits[own], limits[firsts])
    chained = np.flatnonzero(np.isin(groups, groups[is_far]))
    lower = limits[chained].max(initial=0) / 2
    if lower > ROUNDING * space.is_cosine:
        groups[chained] = chained[_groups_by_surroundings(space, entities[chained], lower)]
    return groups


def _limits(space: Space, entities: np.ndarray, cells: Cells) -> np.ndarray:
    """Return each entity's limit, from the distance to the edge of its surroundings within its cell."""
    edges, steps = np.zeros(len(entities), np.float32), []
    for _, members in cells.parts:
        points = space.points(entities[members])
        points -= points.mean(axis=0)
        distances = nearest(points, points, min(AROUND, len(members) // 2) + 1)[1]
        edges[members] = distances[:, -1]
        growth = np.diff(np.log(distances[:, 1:].clip(1e-30)), axis=1)
        steps.append(np.median(growth * np.arange(1, growth.shape[1] + 1)) if growth.size else 0)

    # Where points fill d dimensions, the step from the nth neighbour's distance to the next has the median
    # log(2) / (n d). And of the points within some distance, a share s ** d is within s times that distance.
    one_over_dim = np.median(steps) / np.log(2)
    of_edge = min(1 / TIMES_NEARER, (BY_CHANCE / AROUND) ** one_over_dim)
    of_usual = min(ALWAYS_NEAR, (BY_CHANCE / len(entities)) ** one_over_dim)
    usual_distance = np.sqrt(mean_square_distance(space.points(fixed_sample(entities, SAMPLE))))
    return np.maximum(of_edge * edges, of_usual * usual_distance).astype(np.float32)
