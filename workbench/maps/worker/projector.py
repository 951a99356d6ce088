"""The projector job: turn a map's vectors into UMAP frames, while someone watches.

It takes the newest step first. When that is done it works backwards, to fill in the replay. It has low priority, except
for a last frame that someone waits for.
"""

import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from workbench.jobs.context import this_job
from workbench.maps import calls
from workbench.maps.worker.landmarks import self_first
from workbench.maps.worker.layout import NEIGHBORS, can_lay_out, lay_out, nearest
from workbench.maps.worker.lifetime import LOCK_SECONDS, end_with_kernel, yield_to_training
from workbench.maps.worker.neighbor_preservation import Trust
from workbench.models.frames.folder import Frame, MapFolder
from workbench.store.locking import Busy, locked

UNWATCHED_SECONDS = 10


@calls.project_run.implementation
def project_run(map_: Path) -> None:
    folder = MapFolder(map_)
    end_with_kernel()
    # It ends quietly if another kernel's projector has this map, or if the run was deleted.
    with suppress(Busy, FileNotFoundError), locked(folder.lock, LOCK_SECONDS):
        this_job().phase("starting UMAP")
        if this_job().params["is_awaited"] and (pending := folder.unprojected()):
            project(folder, pending[-1])
        yield_to_training()
        while _is_watched(folder):
            if pending := folder.unprojected():
                project(folder, pending[-1])
            else:
                time.sleep(0.2)


def _is_watched(folder: MapFolder) -> bool:
    return time.time() - folder.lease.stat().st_mtime < UNWATCHED_SECONDS


def project(folder: MapFolder, step: int) -> None:
    vectors, flat = folder.read("vectors", step), folder.read("pca", step)
    if not vectors or not flat or not can_lay_out(values := vectors.values.astype(np.float32)):
        folder.write("umap", step, Frame(np.zeros((0, 2), np.float32), {}))  # says that there will be none
        return
    by_distance = sorted(folder.steps("umap"), key=lambda other: abs(other - step))
    frames = (folder.read("umap", other) for other in by_distance)
    beside = next((frame for frame in frames if frame and frame.facts.get("points") == flat.facts["points"]), None)
    # A layout of far earlier vectors would hold this one in a poor arrangement, so it is given longer.
    is_near = beside is not None and beside.facts["step"] >= 0.75 * step
    indices, distances = nearest(values, values, NEIGHBORS + 1)
    indices = self_first(indices, np.arange(len(values)))
    layout = lay_out(values, (beside or flat).values, is_layout=is_near, neighbors=(indices, distances))
    trust, facts = Trust(values, indices, is_exact=True).of(layout)
    folder.write("umap", step, Frame(layout, {**flat.facts, **facts, "step": step}, trust))
