"""The Dask task that trains on some buckets. It runs in a Dask worker, and arrays travel as files.

It writes only into a new folder of its own. So a task that Dask runs twice changes nothing twice: the
coordinator uses the one folder whose name it is handed.

A bucket is the edges from one partition of the entities to another.
"""

import secrets
from dataclasses import dataclass
from pathlib import Path

from workbench.families.embedding.settings import Settings
from workbench.store.files import Json, write_json


@dataclass(frozen=True, kw_only=True)
class Round:
    """What all tasks of a round share. A round is a set of tasks that run at once, on different partitions."""

    graph: Path
    edges: Path  # the file of the training edges
    folder: Path  # each task makes its own folder in this one
    settings: Settings
    start: Path | None  # the checkpoint to start from, or None for random parameters
    elsewhere: dict[tuple[int, int], Path]  # by (entity type, partition), the folder with newer values than `start`
    tables: Path | None  # the folder with relations and global embeddings that are newer than `start`
    device: str
    threads: int
    epoch: int
    chunk: int  # each bucket is cut into `settings.edge_chunks` shares, and this is the one to train on


def train_buckets(round_: Round, buckets: list[tuple[int, int]], holder: Path, seed: int) -> Json:
    """Train on these buckets, after writing this Dask worker's name into the file `holder` for the dashboard.

    Return the `folder` with the new parameters, and `visits`, which has [summed loss, edges, seconds] for each bucket.
    If training diverges, return only `diverged`, with the reason.
    """
    import numpy as np
    from distributed import get_worker

    from workbench.arrays.worker.rows import write_table
    from workbench.families.embedding.worker.train.buckets import BucketTrainer
    from workbench.graphs.worker.edges import EdgeFile
    from workbench.graphs.worker.store import StoredGraph
    from workbench.jobs.context import Diverged
    from workbench.models.worker.devices import choose_device

    folder = round_.folder / secrets.token_hex(8)
    folder.mkdir()
    write_json(holder, {"worker": str(get_worker().name)})
    rng = np.random.default_rng(seed)
    trainer = BucketTrainer(
        StoredGraph(round_.graph),
        round_.settings,
        EdgeFile(round_.edges),
        round_.start,
        choose_device(round_.device),
        round_.threads,
        round_.elsewhere,
        round_.tables,
    )
    trainer.cache.begin_epoch(folder)
    try:
        visits = []
        for head, tail in buckets:
            trainer.hold((head, tail))  # load its partitions
            visit = trainer.draw((head, tail), round_.chunk, rng)  # read and shuffle its edges
            visits.append(trainer.visit(visit, round_.epoch, lambda _: None).tolist())
        trainer.cache.flush()
        for name, table in trainer.small_tables().items():
            write_table(folder, name, table)
    except Diverged as error:
        return {"diverged": str(error)}
    return {"folder": str(folder), "visits": visits}
