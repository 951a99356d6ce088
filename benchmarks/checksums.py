"""What sealing a checkpoint costs, against the epoch that it ends.

The machine's drift would hide so small a difference between two runs. So this times the added work by itself, as if
none of it were done while the disk is waited for: an upper bound.
"""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import workbench as wb
from measuring import Row, epoch_seconds, knowledge_graph, seconds
from scale import generate
from training import SAME
from workbench.store.checksums import seal
from workbench.store.files import spare_of, write_json


def measure(folder: Path) -> Iterator[Row]:
    large = wb.read_edges(generate(folder / "edges.tsv", 2_000_000, 3_000_000))
    for title, graph, spec in (
        ("the quick start", wb.datasets.wordnet(), wb.Embedding(model="dot", lr=0.05, epochs=6)),
        ("FB15k-237", knowledge_graph(), replace(SAME, epochs=8)),
        ("the 800 MB table", large, replace(SAME, epochs=3)),
    ):
        epoch = epoch_seconds(run := wb.train(graph, spec, threads=2))
        added = statistics.median(added_seconds(run) for _ in range(5))
        figure = f"{added / epoch:.1%} ({1000 * added:.0f} ms of {epoch:.2g} s)"
        yield f"checksums in an epoch, with {title}", figure, "≤ 2%", added <= 0.02 * epoch


def added_seconds(run: wb.Run) -> float:
    pointer = (checkpoints := run._checkpoints).pointer()
    return seconds(lambda: seal(checkpoints.path(pointer["latest"]))) + seconds(
        lambda: write_json(spare_of(checkpoints.pointer_file), pointer)
    )
