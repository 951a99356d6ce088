"""List the paths that start at an entity, within a budget for each length.

A path visits no entity twice, so an edge is never part of a longer path between its own ends. A path's body is the
sequence of its labels. Where there are too many paths, those are kept that a random walk along their body is likeliest
to take, which leaves out those through hubs first.
"""

from typing import NamedTuple

import numpy as np

from workbench.families.reranker.worker.adjacency import NONE, Adjacency, compiled, helper, size_of

RARITIES = 64  # a path's rarity is minus the binary logarithm of its chance, rounded up


class Paths(NamedTuple):
    """Room for the paths from one entity, which `walk` fills. Path 0 and body 0 are the empty ones."""

    longest: int
    budget: int  # paths of one length
    end: np.ndarray  # by path
    parent: np.ndarray  # by path: the one that is a step shorter
    chance: np.ndarray  # by path: that a random walk along its body takes it
    body: np.ndarray  # by body: its labels plus 1, as the digits of a number whose base is the number of labels plus 1
    length: np.ndarray  # by body
    first_path: np.ndarray  # by body. Its paths end where those of the next body begin
    steps: np.ndarray  # the [path, body, group] of each way to go on
    order: np.ndarray  # of the steps, by label

    @classmethod
    def blank(cls, longest: int, budget: int) -> "Paths":
        size = longest * budget + 2
        end, parent, length, first_path = np.zeros((4, size), np.int32)
        chance, body = np.zeros(size, np.float32), np.zeros(size, np.int64)
        steps, order = np.zeros((2 * budget, 3), np.int32), np.zeros(2 * budget, np.int32)
        return cls(longest, budget, end, parent, chance, body, length, first_path, steps, order)


def labels_in(body: int, graph: Adjacency) -> list[int]:
    labels: list[int] = []
    while body:
        body, digit = divmod(body, len(graph.inverse) + 1)
        labels.insert(0, digit - 1)
    return labels


@compiled
def walk(graph: Adjacency, start: int, paths: Paths) -> int:
    """Fill `paths` with those from `start`, and return the number of their bodies."""
    paths.end[0], paths.parent[0], paths.chance[0] = start, NONE, 1
    paths.first_path[1] = 1
    first_body, bodies = np.int64(0), np.int64(1)
    for length in range(1, paths.longest + 1):
        by_rarity = np.zeros(RARITIES, np.int64)
        by_label = np.zeros(len(graph.inverse) + 1, np.int64)
        steps = _list_steps(graph, paths, first_body, bodies, by_rarity, by_label)
        _sort_steps_by_label(graph, paths, steps, by_label)
        first_body, bodies = bodies, _take_steps(graph, paths, steps, by_rarity, bodies, length)
    return int(bodies)


@helper
def _list_steps(
    graph: Adjacency, paths: Paths, first_body: int, bodies: int, by_rarity: np.ndarray, by_label: np.ndarray
) -> int:
    """List the groups along which the paths of these bodies can go on, as far as there is room. Return their number.

    Also count the paths that they would make by rarity, and the steps by their label plus 1.
    """
    steps = 0
    for body in range(first_body, bodies):
        for path in range(paths.first_path[body], paths.first_path[body + 1]):
            for group in range(graph.first_group[paths.end[path]], graph.first_group[paths.end[path] + 1]):
                if steps == len(paths.order):
                    return steps
                paths.steps[steps, 0], paths.steps[steps, 1], paths.steps[steps, 2] = path, body, group
                size = size_of(graph, group)
                by_rarity[_rarity(paths.chance[path] / size)] += size
                by_label[graph.label[group] + 1] += 1
                steps += 1
    return steps


@helper
def _rarity(chance: float) -> int:
    exponent = int(np.float32(chance).view(np.int32)) >> 23
    return min(127 - exponent, RARITIES - 1)


@helper
def _sort_steps_by_label(graph: Adjacency, paths: Paths, steps: int, by_label: np.ndarray) -> None:
    """Fill `paths.order`. Steps with one label keep their order, so those that make one body end up together."""
    for label in range(len(graph.inverse)):
        by_label[label + 1] += by_label[label]
    for step in range(steps):
        label = graph.label[paths.steps[step, 2]]
        paths.order[by_label[label]] = step
        by_label[label] += 1


@helper
def _take_steps(graph: Adjacency, paths: Paths, steps: int, by_rarity: np.ndarray, bodies: int, length: int) -> int:
    """Add the likeliest paths that the steps make, and return the new number of bodies."""
    rarest, room_for_rarest = 0, paths.budget
    while rarest < RARITIES and by_rarity[rarest] <= room_for_rarest:
        room_for_rarest -= by_rarity[rarest]
        rarest += 1
    count = paths.first_path[bodies]
    for index in range(steps):
        step = paths.order[index]
        parent, group = paths.steps[step, 0], paths.steps[step, 2]
        size = size_of(graph, group)
        chance = paths.chance[parent] / size
        if _rarity(chance) > rarest:
            continue
        if _rarity(chance) == rarest:
            size = min(size, room_for_rarest)
            room_for_rarest -= size
        before = count
        for edge in range(graph.first_edge[group], graph.first_edge[group] + size):
            if not _visits(paths, parent, graph.neighbor[edge]):
                paths.end[count], paths.parent[count], paths.chance[count] = graph.neighbor[edge], parent, chance
                count += 1
        if count > before:
            body = paths.body[paths.steps[step, 1]] * (len(graph.inverse) + 1) + graph.label[group] + 1
            if body != paths.body[bodies - 1]:
                paths.body[bodies], paths.length[bodies] = body, length
                bodies += 1
            paths.first_path[bodies] = count
    return bodies


@helper
def _visits(paths: Paths, path: int, entity: int) -> bool:
    while path != NONE:
        if paths.end[path] == entity:
            return True
        path = paths.parent[path]
    return False


@helper
def count_ends(paths: Paths, body: int, seen: np.ndarray) -> int:
    """Count the distinct entities that a body leads to. `seen` has a False for each entity, before and afterwards."""
    count = 0
    for path in range(paths.first_path[body], paths.first_path[body + 1]):
        count += not seen[paths.end[path]]
        seen[paths.end[path]] = True
    for path in range(paths.first_path[body], paths.first_path[body + 1]):
        seen[paths.end[path]] = False
    return count
