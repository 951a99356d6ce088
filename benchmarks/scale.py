"""A generated power-law graph whose 4 GB table is far over a 1.5 GB cap."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import workbench as wb
from measuring import Row, added_memory, alternately, seconds
from workbench.units import GB, MB

CAP = 1.5 * GB


def generate(path: Path, entities: int, edges: int) -> Path:
    """Every entity is a head, as often as any other; the chance of being a tail falls as a power of its number."""
    rng = np.random.default_rng(0)
    ends = (
        rng.permutation(edges) % entities,
        rng.integers(10, size=edges),
        (entities * rng.random(edges) ** 4).astype(int),
    )
    columns = [
        pc.binary_join_element_wise(prefix, pa.array(n).cast(pa.string()), "")
        for prefix, n in zip("ere", ends, strict=True)
    ]
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns, names=["h", "r", "t"]), path, options)
    return path


def time_parsing(path: Path) -> float:
    return seconds(lambda: pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(delimiter="\t")))


def time_import(path: Path) -> float:
    for area in ("graphs", "cache"):
        shutil.rmtree(path.parent / "home" / area, ignore_errors=True)
    return seconds(lambda: wb.read_edges(path, memory=CAP))


def against_parsing(folder: Path) -> Iterator[Row]:
    path = generate(folder / "edges.tsv", 5_000_000, 20_000_000)
    parsing, importing = alternately(partial(time_parsing, path), partial(time_import, path))
    figure = f"{importing / parsing:.1f}× ({importing:.0f} s against {parsing:.1f} s)"
    yield "import of 20M edges against pyarrow's parsing", figure, "≤ 10×", importing <= 10 * parsing


def under_the_cap(folder: Path) -> Iterator[Row]:
    totals = []
    for entities in (500_000, 5_000_000):
        path = generate(folder / "edges.tsv", entities, 4 * entities)
        (importing,) = alternately(partial(time_import, path))
        graph = wb.read_edges(path, memory=CAP)
        spec = wb.Embedding(dim=200, epochs=1, batch_negatives=50, uniform_negatives=50, cross_negatives=False)
        run = wb.train(graph, spec, memory=CAP)
        totals.append(importing + seconds(run.result))
    figure = f"{run.peak_memory / MB:,.0f} MB in {run.settings['partitions']} partitions, {totals[1] - importing:.0f} s"
    yield "an epoch with a 4 GB table", figure, "≤ 1.5 GB", run.peak_memory <= CAP
    yield (
        "ten times the edges, import and epoch",
        f"{totals[1] / totals[0]:.1f}× the time",
        "≤ 12×",
        totals[1] <= 12 * totals[0],
    )

    with path.open() as file:
        sample = [next(file).split() for _ in range(200)]
    model = run.result()
    with added_memory(folder / "home") as added:
        evaluating = seconds(lambda: model.evaluate("train", data=sample))
        asking = seconds(lambda: model.neighbors("e0"))
    yield (
        "ranking 200 edges among all, then neighbours",
        f"{added[0] / MB:,.0f} MB; {evaluating:.0f} s and {asking:.0f} s",
        "≤ 1.5 GB",
        added[0] <= CAP,
    )


ROWS = {"import": against_parsing, "cap": under_the_cap}
