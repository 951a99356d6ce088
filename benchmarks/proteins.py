"""A generated folder with the layout and sizes of ogbn-proteins, imported from a live kernel."""

import gzip
import io
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from jupyter_client.manager import start_new_kernel

import workbench as wb
from measuring import Row, seconds
from workbench.units import GB, MB

NODES, EDGES, BLOCK = 132_534, 39_561_252, 1_000_000
IMPORT = """
import json, time, psutil, workbench as wb
before, started = psutil.Process().memory_info().rss, time.perf_counter()
graph = wb.read_ogb({!r}, memory="1GB")
print(json.dumps([psutil.Process().memory_info().rss - before, time.perf_counter() - started]))
"""


def packed(rows: np.ndarray) -> bytes:
    text = io.BytesIO()
    table = pa.table({str(index): column for index, column in enumerate(rows.reshape(len(rows), -1).T)})
    pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=False))
    return gzip.compress(text.getvalue(), 1)


def generate(folder: Path) -> Path:
    """Edges are random. Their features repeat every million rows."""
    rng = np.random.default_rng(0)
    (raw := folder / "raw").mkdir(parents=True)
    (split := folder / "split" / "species").mkdir(parents=True)
    features = np.where(rng.random((BLOCK, 8)) < 0.2, rng.integers(1, 1000, (BLOCK, 8)), 1) / 1000
    (raw / "edge-feat.csv.gz").write_bytes(packed(features) * (EDGES // BLOCK) + packed(features[: EDGES % BLOCK]))
    with (raw / "edge.csv.gz").open("wb") as file:
        file.writelines(packed(rng.integers(NODES, size=(min(BLOCK, EDGES - s), 2))) for s in range(0, EDGES, BLOCK))
    small = {"num-node-list": [NODES], "num-edge-list": [EDGES], "node-label": rng.integers(2, size=(NODES, 112))}
    for name, rows in {**small, "node_species": rng.integers(8, size=NODES)}.items():
        (raw / f"{name}.csv.gz").write_bytes(packed(np.array(rows)))
    for name, nodes in zip(("train", "valid", "test"), np.split(np.arange(NODES), [86_619, 107_855]), strict=True):
        (split / f"{name}.csv.gz").write_bytes(packed(nodes))
    return folder


def measure(folder: Path) -> Iterator[Row]:
    source, printed = generate(folder / "ogbn_proteins"), []
    manager, client = start_new_kernel()
    try:
        client.execute_interactive(IMPORT.format(str(source)), output_hook=lambda m: printed.append(m["content"]))
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    added, took = json.loads("".join(content.get("text", content.get("evalue", "")) for content in printed))
    yield (
        "import under a 1 GB cap: time, and the kernel's growth",
        f"{took:.0f} s, {added / MB:.0f} MB",
        "≤ 50 MB",
        added <= 50 * MB,
    )
    reopening, graph = seconds(lambda: wb.read_ogb(source)), wb.read_ogb(source)
    assert graph.num_edges == {"train": 2 * EDGES}
    yield "reopening", f"{reopening:.2f} s", "< 1 s", reopening < 1
    run = wb.train(graph, wb.GNN("sage", epochs=1), memory="2GB")
    figure = f"{seconds(run.result):.0f} s with building the adjacency, in {run.peak_memory / MB:,.0f} MB"
    yield "a sampled GraphSAGE epoch", figure, "≤ 2 GB", run.peak_memory <= 2 * GB
