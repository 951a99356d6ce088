"""Choose a bounded number of paths, by a beam search that looks at the training labels only.

A path is the better, the more its averages differ between the classes, against how they differ for shuffled labels.
"""

from typing import NamedTuple

import numpy as np

from workbench.families.gnn.worker.paths.steps import Step

MOST_CANDIDATES = 600  # of each length
SHUFFLES = 3


class Path(NamedTuple):
    start: int  # the type of the nodes that it describes
    steps: tuple[Step, ...] = ()

    @property
    def end(self) -> int:
        return self.steps[-1].end if self.steps else self.start


def choose_paths(
    steps: list[Step], tables: dict[int, np.ndarray], labels: dict[int, np.ndarray], length: int, most: int
) -> list[Path]:
    """Return the empty path of each labelled type, and up to `most` others of up to `length` steps.

    tables: the inputs of each type.
    labels: for each labelled type, [nodes, columns] centred labels, which are zero outside the training split.
    """
    probes = {type_: _with_shuffles(values) for type_, values in labels.items()}
    chosen = parents = [Path(type_) for type_ in labels]
    for steps_left in range(length, 0, -1):
        room = most - (len(chosen) - len(labels))
        scored = []
        for parent in parents:
            probe = probes[parent.start]
            for step in parent.steps:
                probe = step.means.T @ probe
            for step in _next_steps(parent, steps, MOST_CANDIDATES // len(parents)):
                if score := _score(step.means.T @ probe, tables[step.end]):
                    scored.append((score, Path(parent.start, (*parent.steps, step))))
        scored.sort(key=lambda entry: -entry[0])
        parents = [path for _, path in scored[: room if steps_left == 1 else (room + 1) // 2]]
        chosen = [*chosen, *parents]
    return chosen


def _with_shuffles(labels: np.ndarray) -> np.ndarray:
    """Return the labels beside copies in which the training nodes have changed places."""
    rng = np.random.default_rng(0)
    train = np.flatnonzero(labels.any(axis=1))
    copies = [np.zeros_like(labels) for _ in range(SHUFFLES)]
    for copy in copies:
        copy[train] = labels[rng.permutation(train)]
    return np.hstack([labels, *copies])


def _next_steps(path: Path, steps: list[Step], most: int) -> list[Step]:
    """Return the steps that may follow a path: first those along all relations or back along its last one."""
    last = path.steps[-1].relation if path.steps else None
    fitting = [step for step in steps if step.start == path.end]
    return sorted(fitting, key=lambda step: step.relation not in (None, last))[: max(most, 4)]


def _score(probe: np.ndarray, table: np.ndarray) -> float:
    """Compare how classes differ, in the nodes that a path reaches and in their inputs, with how shuffled ones do.

    probe: the result of `_with_shuffles`, carried to the path's end. The score is 0 if it has reached no node.
    """
    reached = np.flatnonzero(probe.any(axis=1))
    by_node = probe[reached].T
    return _gain(by_node) + _gain(by_node @ table[reached])


def _gain(sums: np.ndarray) -> float:
    real, *shuffled = np.square(sums).sum(axis=1).reshape(1 + SHUFFLES, -1).sum(axis=1)
    return float(real / (np.mean(shuffled) + 1e-12))
