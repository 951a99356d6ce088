"""`wb.read_cells` up to the writing of the graph, in this process."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from workbench.families.cells.inputs import gather
from workbench.families.cells.spec import Preparing
from workbench.families.cells.worker.loading import read_and_prepare
from workbench.io.options import checked_options
from workbench.io.questions import Question

SYMBOLS = ["ACTB", "CD3E", "MT-CO1", "MAX", "GC", "SET", "SUMO1", "LYZ", "NKG7", "HLA-A", "CST3"]
IDS = [f"ENSG{number:011}" for number in range(len(SYMBOLS))]


@dataclass
class Read:
    values: pd.DataFrame  # cells by genes
    labels: dict
    notes: str
    warnings: list
    scaling: str


def read(source, metadata=None, *, layer=None, leave_out=None, normalize=False, more=(), **settings):
    of_tables = checked_options(**{name: settings.pop(name, None) for name in ("header", "delimiter", "encoding")})
    options = {**vars(Preparing(normalize=normalize, **settings)), "batch": None, "cuts": []}
    options |= {"layer": layer, "leave_out": leave_out, **dict(more)}
    with tempfile.TemporaryDirectory() as scratch:
        files, options = gather(source, metadata, options, of_tables, Path(scratch))
        prepared, report, _ = read_and_prepare(files, options, Path(scratch), lambda _: None)
    counts = prepared.counts
    return Read(
        pd.DataFrame(counts.matrix.toarray(), counts.cells, counts.genes),
        {title: column.to_pylist() for title, column in counts.obs.items()},
        "; ".join(note for file in report["files"] for note in (file["form"], *file["notes"])),
        report["warnings"],
        prepared.scaling,
    )


def answers(source, match, metadata=None, **options):
    """Return what each offer reads, of the Question that the source must raise."""
    with pytest.raises(Question, match=match) as asked:
        read(source, metadata, **options)
    return [read(source, **{"metadata": metadata, **options, **offer.arguments}) for offer in asked.value.offers]


def sample(cells=9, seed=0):
    """Cells by genes, with none of either empty."""
    rng = np.random.default_rng(seed)
    barcodes = ["".join(rng.choice(list("ACGT"), 16)) + "-1" for _ in range(cells)]
    values = rng.poisson(2, (cells, len(SYMBOLS))) * rng.integers(2, size=(cells, len(SYMBOLS)))
    values[0] += 1
    values[:, 1] += 1
    return pd.DataFrame(values, barcodes, SYMBOLS)


def assert_reads_as(result, expected):
    assert (list(result.values.index), list(result.values.columns)) == (list(expected.index), list(expected.columns))
    np.testing.assert_allclose(result.values, expected)
    assert result.warnings == []
