"""The Dask task that trains on some buckets. It runs in a Dask worker, and gets and gives JSON and paths.

It writes only into a new folder of its own. So a task that Dask runs twice changes nothing twice: the
coordinator uses the one folder whose name it is handed.
"""

import os
import secrets
from pathlib import Path

from workbench.files import Json, write_json
from workbench.home import compiled_code_folder


def train_buckets(order: Json) -> Json:
    os.environ.setdefault("NUMBA_CACHE_DIR", compiled_code_folder())  # before numba is loaded
    import numpy as np
    from distributed import get_worker

    from workbench.data.worker.graphs.edges import EdgeFile
    from workbench.data.worker.graphs.store import StoredGraph
    from workbench.data.worker.rows import write_table
    from workbench.families.embedding.settings import Settings
    from workbench.families.embedding.worker.buckets import BucketTrainer
    from workbench.jobs.context import Diverged
    from workbench.models.worker.devices import choose_device

    (folder := Path(order["rounds"]) / secrets.token_hex(8)).mkdir()
    write_json(Path(order["holder"]), {"worker": str(get_worker().name)})
    graph, settings = StoredGraph(Path(order["graph"])), Settings(**order["settings"])
    rng = np.random.default_rng(order["seed"])
    start = order["start"] and Path(order["start"])
    elsewhere = {(type_, part): Path(path) for type_, part, path in order["elsewhere"]}
    trainer = BucketTrainer(
        graph, settings, EdgeFile(Path(order["edges"])), start, choose_device(order["device"]), order["threads"],
        elsewhere, order["tables"] and Path(order["tables"]),
    )  # fmt: skip
    trainer.cache.begin_epoch(folder)
    try:
        visits = []
        for head, tail in order["buckets"]:
            trainer.hold((head, tail))
            visits.append(trainer.visit((head, tail), order["index"], order["epoch"], rng, lambda _: None).tolist())
        trainer.cache.flush()
        for name, table in trainer.small_tables().items():
            write_table(folder, name, table)
    except Diverged as error:
        return {"diverged": str(error)}
    return {"folder": str(folder), "visits": visits}
