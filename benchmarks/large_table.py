"""Training against PyPI's torchbiggraph where the table, of 2 million vectors, is far larger than the cache."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import workbench as wb
from measuring import Row, alternately, at_least, pbg_epoch_seconds
from scale import generate
from training import PBG_SAME, SAME, our_epoch


def measure(folder: Path) -> Iterator[Row]:
    graph = wb.read_edges(generate(folder / "edges.tsv", 2_000_000, 3_000_000))
    exported = graph.export(folder / "pbg")
    theirs, ours = alternately(
        lambda: pbg_epoch_seconds(exported, PBG_SAME), lambda: our_epoch(graph, replace(SAME, epochs=3))
    )
    yield at_least("an epoch with 2M entities and 3M edges against torchbiggraph 1.0.0", ours, theirs, 6)
