"""Add a frame to the live map of a run that trains on imported data.

A frame is the 2-D coordinates of the points of a map at one moment.
"""

import shutil
from typing import NamedTuple

import numpy as np

from workbench.data.layout import DataFolder
from workbench.jobs.context import Context
from workbench.models.frames import recording
from workbench.models.frames.folder import MapFolder
from workbench.store.checksums import checked, find_damage
from workbench.store.files import replacing


class Moment(NamedTuple):
    """A frame's number among a run's frames, and its epoch. They differ if a last frame returns to the best epoch."""

    step: int
    epoch: int


def record_sample(
    context: Context,
    graph: DataFolder,
    moment: Moment | int,
    vectors: np.ndarray,
    metric: str,
    predicted: list[str] | None = None,
) -> None:
    """Record the vectors of the data's sample as a frame. `predicted` is a class for each, which can colour the map.

    A number as the `moment` is both the step and the epoch.
    """
    folder = MapFolder(context.folder.map)
    if find_damage(folder.points_file("graph")):
        folder.path.mkdir(exist_ok=True)
        with replacing(folder.points_file("graph")) as partial:
            shutil.copyfile(checked(graph.sample_table), partial)
    step, epoch = moment if isinstance(moment, Moment) else (moment, moment)
    facts = {"epoch": epoch, "points": "graph", "total": graph.num_entities, "metric": metric, "is_kept": step > epoch}
    if predicted:
        facts["predicted"] = predicted
    recording.record(folder, step, vectors, facts)
