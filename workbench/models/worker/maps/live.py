"""Add a frame to the live map of a run that trains on imported data."""

import shutil

import numpy as np

from workbench.checksums import checked, find_damage
from workbench.data.layout import DataFolder
from workbench.files import replacing
from workbench.jobs.context import Context
from workbench.models.maps import snapshots
from workbench.models.maps.folder import MapFolder


def record_sample(
    context: Context,
    graph: DataFolder,
    epoch: int,
    vectors: np.ndarray,
    metric: str,
    predicted: list[str] | None = None,
) -> None:
    """`vectors` are those of the graph's sample, and `predicted` is a class for each that can colour the map."""
    folder = MapFolder(context.folder.map)
    if find_damage(folder.points_file("graph")):
        folder.path.mkdir(exist_ok=True)
        with replacing(folder.points_file("graph")) as partial:
            shutil.copyfile(checked(graph.sample_table), partial)
    facts = {"epoch": epoch, "points": "graph", "total": graph.num_entities, "metric": metric}
    snapshots.record(folder, epoch, vectors, {**facts, "predicted": predicted} if predicted else facts)
