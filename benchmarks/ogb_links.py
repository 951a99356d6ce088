"""Generated files of ogbl-wikikg2's shape: its 2.5 million entities, and a tenth of its test edges."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

import workbench as wb
from measuring import Row, added_memory, seconds
from workbench.store import home
from workbench.units import MB

ENTITIES, RELATIONS, TRAINED, TESTED, NEGATIVES = 2_500_604, 535, 500_000, 59_854, 500


def generate(folder: Path) -> int:
    """Returns the bytes of the split's arrays."""
    rng = np.random.default_rng(0)
    (folder / "raw").mkdir(parents=True)
    (folder / "split" / "time").mkdir(parents=True)
    edges, relations = rng.integers(ENTITIES, size=(TRAINED, 2)), rng.integers(RELATIONS, size=TRAINED)
    for name, rows in {"edge": edges, "edge_reltype": relations, "num-node-list": [ENTITIES]}.items():
        with gzip.open(folder / "raw" / f"{name}.csv.gz", "wb", 1) as file:
            np.savetxt(file, rows, "%d", ",")
    test = {end: rng.integers(ENTITIES, size=TESTED) for end in ("head", "tail")}
    test |= {f"{end}_neg": rng.integers(ENTITIES, size=(TESTED, NEGATIVES)) for end in ("head", "tail")}
    torch.save(test | {"relation": rng.integers(RELATIONS, size=TESTED)}, folder / "split" / "time" / "test.pt")
    return sum(array.nbytes for array in test.values())


def measure(folder: Path) -> Iterator[Row]:
    size = generate(folder := folder / "ogbl_wikikg2")
    with added_memory(home.locate()) as peak:
        graph = wb.read_ogb(folder)
    figure = f"{peak[0] / size:.2f}× ({peak[0] / MB:.0f} MB for {size / MB:.0f} MB)"
    yield "resident memory of the import, against its split's arrays", figure, "≤ 1.3×", peak[0] <= 1.3 * size
    took = seconds(wb.train(graph, wb.Embedding(dim=100, epochs=1, holdout=0)).result().evaluate)
    yield (
        f"{TESTED:,} edges among {NEGATIVES} negatives a side, with a 1 GB table",
        f"{took:.0f} s",
        "< 120 s",
        took < 120,
    )
