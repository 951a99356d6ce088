"""Checks of the counts that a graph's file declares, and of the numbers that it gives as edges."""

import numpy as np

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.limits import check_declared, room_for

BYTES_OF_A_NAME = 16  # so that any file may declare two million nodes, and a large one twelve for each of its bytes


def most_nodes(source: Source) -> int:
    return room_for(source["size"]) // BYTES_OF_A_NAME


def check_declared_nodes(source: Source, count: int, noun: str = "nodes") -> None:
    """Refuse a count that is far beyond what a file of this size describes, before anything is allocated for it."""
    check_declared(source, count * BYTES_OF_A_NAME, f"{count:,} {noun}")


def check_count(label: str, declared: int, found: int, noun: str) -> None:
    if found != declared:
        raise InputError(
            f"{label} should have {declared:,} {noun}, and it has {found:,}. If it is truncated, copy or download it "
            "again. If you edited it, fix the declared count."
        )


def check_range(label: str, ids: np.ndarray, counts: np.ndarray | int, start: int = 0) -> None:
    """Refuse numbers of nodes or relations that are not among so many. `ids` are those of `label` from `start` on."""
    is_outside = (ids < 0) | (ids >= counts)
    if is_outside.any():
        index = is_outside.argmax()
        raise InputError(
            f"{label}[{start + index}] is {ids.flat[index]}, and there are only "
            f"{np.broadcast_to(counts, ids.shape).flat[index]:,}, numbered from 0. The files do not belong together, "
            "or the relations' types are wrong."
        )


def check_weights(label: str, weights: np.ndarray, start: int = 0) -> None:
    is_valid = np.isfinite(weights) & (weights >= 0)
    if not is_valid.all():
        row = is_valid.argmin()
        raise InputError(f"{label}, edge {start + row:,}: the weight {weights[row]} is not 0 or more. Fix it.")
