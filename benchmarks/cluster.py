"""One partitioned run on two Dask workers against the same on one."""

from collections.abc import Iterator
from pathlib import Path

from distributed import Client, LocalCluster

import workbench as wb
from measuring import Row, alternately, at_least
from scale import generate


def measure(folder: Path) -> Iterator[Row]:
    graph = wb.read_edges(generate(folder / "edges.tsv", 200_000, 2_000_000), partitions=4)
    spec = wb.Embedding(
        dim=100, batch_negatives=50, uniform_negatives=100, cross_negatives=False, epochs=5, edge_chunks=1
    )
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "processes": True, "dashboard_address": "127.0.0.1:0"}

    def on(workers: int) -> float:
        with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
            ends = wb.train(graph, spec, on=client).wait().history["seconds"]
        # Validation goes on beside the next epoch, and starts up in the first. The last has nothing beside it.
        return float(ends.iloc[1:-1].diff().mean())

    one, two = alternately(lambda: on(1), lambda: on(2))
    yield at_least("an epoch of 2M edges in 4 partitions on 2 workers against 1", two, one, 1.6)
