"""The projector job: turn a map's vectors into UMAP frames, while someone watches.

Training records the vectors at numbered steps. The job takes the newest step first and then works backwards, so that
the map can replay the training. It has low priority, except for a last frame that someone waits for.

A frame is the 2-D coordinates of the points of a map at one moment.
A point's trust is the share of its true nearest neighbours that are also its neighbours on the map.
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
from workbench.maps.worker.outline import outlined
from workbench.models.frames.folder import Frame, MapFolder
from workbench.store.files import Json
from workbench.store.locking import Busy, locked

UNWATCHED_SECONDS = 10


@calls.project_run.implementation
def project_run(map_: Path) -> None:
    folder = MapFolder(map_)
    end_with_kernel()
    # It ends quietly if another kernel's projector has this map, or if the run was deleted.
    with suppress(Busy, FileNotFoundError), locked(folder.lock, LOCK_SECONDS):
        this_job().phase("starting UMAP")
        pending = folder.unprojected()
        if pending and this_job().params["is_awaited"]:
            project(folder, pending[-1])
        yield_to_training()
        while _is_watched(folder):
            if pending := folder.unprojected():
                project(folder, pending[-1])
            else:
                time.sleep(0.2)


def _is_watched(folder: MapFolder) -> bool:
    """Return whether a view has touched the map's lease file recently."""
    return time.time() - folder.lease.stat().st_mtime < UNWATCHED_SECONDS


def project(folder: MapFolder, step: int) -> None:
    """Write the UMAP frame of one step, or mark that it will have none."""
    recorded, pca = folder.read("vectors", step), folder.read("pca", step)
    if recorded is None or pca is None:
        folder.skip_umap(step)
        return
    vectors = recorded.values.astype(np.float32)
    if not can_lay_out(vectors):
        folder.skip_umap(step)
        return
    closest = _closest_layout(folder, step, pca.facts)
    start = outlined(vectors, pca.values) if closest is None else closest.values
    # A layout of far earlier vectors would hold this one in a poor arrangement, so it is given longer.
    is_near = closest is not None and closest.facts["step"] >= 0.75 * step
    indices, distances = nearest(vectors, vectors, NEIGHBORS + 1)
    indices = self_first(indices, np.arange(len(vectors)))
    layout = lay_out(vectors, start, is_layout=is_near, neighbors=(indices, distances))
    trust, trust_summary = Trust(vectors, indices, is_exact=True).measure(layout)
    folder.write("umap", step, Frame(layout, {**pca.facts, **trust_summary, "step": step}, trust))


def _closest_layout(folder: MapFolder, step: int, facts: Json) -> Frame | None:
    """Return the UMAP frame of the same points whose step is closest to this one, if there is any."""
    for other in sorted(folder.steps("umap"), key=lambda other: abs(other - step)):
        frame = folder.read("umap", other)
        if frame and frame.has_points_of(facts):
            return frame
    return None
