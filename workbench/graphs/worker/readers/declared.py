"""Checks of the counts that a graph's file declares."""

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
