"""The files of a map. A frame is one moment's 2-D coordinates of a fixed table of points.

points-KEY.parquet   names and labels
images-KEY.parquet   thumbnails of a user's own points
vectors-STEP.npz     the points' vectors at one step (training writes these)
pca-STEP.npz         a frame, written with the vectors
umap-STEP.npz        a frame, written by the projector (the UMAP job) while someone watches
"""

import io
import json
import zipfile
from collections.abc import Container
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from workbench.store.files import Json, replacing


@dataclass(frozen=True)
class Frame:
    """The content of one .npz file. Its metadata, `facts`, has these keys:

    epoch, metric     when the vectors were recorded, and how they are compared
    points, total     the KEY of its table of points, and the number of entities of which they are a sample
    names, images     from `report_vectors`: a hash of the points' names, and the KEY of any thumbnails
    titles            of its clusters, in a finished model's later frames
    trust             if it was measured: the mean share of a point's true neighbours that stay its neighbours here
    neighbors         how many neighbours that counts
    measured          among how many points
    landmarks         in a finished model's UMAP: how many points were laid out, with the others placed beside them
    predicted         if the trainer gave one: the predicted class of each point
    is_kept           whether this is a last frame that returns to the best epoch
    """

    values: np.ndarray  # a row for each point: its coordinates, or its vector
    facts: Json
    trust: np.ndarray | None = None  # each point's own share
    columns: bytes | None = None  # as Parquet, the user's columns that change from frame to frame, such as a loss

    def has_points_of(self, facts: Json) -> bool:
        """Return whether a frame with these facts has the same points, even if with other labels."""
        return self.facts.get("names", self.facts.get("points")) == facts.get("names", facts["points"])


def unused_name(name: str, columns: Container[str]) -> str:
    """Return the name for a column that a map adds. It gets a suffix if one of the user's columns has that name."""
    while name in columns:
        name += " (computed)"
    return name


class MapFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = path / "projector.lock"
        self.lease = path / "watched"  # touched by views: the projector leaves when it grows old

    def points_file(self, key: str) -> Path:
        return self.path / f"points-{key}.parquet"

    def images_file(self, key: str) -> Path:
        return self.path / f"images-{key}.parquet"

    def file(self, kind: str, step: int) -> Path:
        return self.path / f"{kind}-{step:08d}.npz"

    def steps(self, kind: str) -> list[int]:
        numbers = (path.stem.partition("-")[2] for path in self.path.glob(f"{kind}-*.npz"))
        return sorted(int(number) for number in numbers if number.isdecimal())

    def unprojected(self) -> list[int]:
        """List the steps that have a PCA frame and still need their UMAP."""
        return sorted(set(self.steps("pca")) - set(self.steps("umap")))

    def is_damaged(self, kind: str, step: int) -> bool:
        return self.file(kind, step).exists() and not self._load(kind, step)

    def _load(self, kind: str, step: int) -> Frame | None:
        try:
            with np.load(io.BytesIO(self.file(kind, step).read_bytes())) as stored:
                columns = stored["columns"].tobytes() if "columns" in stored else None
                return Frame(stored["values"], json.loads(stored["facts"].item()), stored.get("trust"), columns)
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return None

    def read(self, kind: str, step: int) -> Frame | None:
        """Return a frame, or None if it was removed since it was listed, is damaged, or is marked as skipped."""
        frame = self._load(kind, step)
        if frame is None:
            return None
        if kind == "umap":
            pca = self.read("pca", step)
            if pca is not None:  # its epoch may have been corrected since the UMAP was made
                frame.facts["epoch"] = pca.facts["epoch"]
                frame = replace(frame, columns=pca.columns)
        return frame if len(frame.values) else None

    def write(self, kind: str, step: int, frame: Frame) -> None:
        self.path.mkdir(exist_ok=True)
        with replacing(self.file(kind, step)) as partial, partial.open("wb") as file:
            optional: Json = {} if frame.trust is None else {"trust": frame.trust}
            if frame.columns:
                optional["columns"] = np.frombuffer(frame.columns, np.uint8)
            np.savez(file, values=frame.values, facts=json.dumps(frame.facts), **optional)

    def skip_umap(self, step: int) -> None:
        """Mark, with a frame of no points, that this step will have no UMAP."""
        self.write("umap", step, Frame(np.zeros((0, 2), np.float32), {}))

    def newest(self) -> tuple[str, Frame] | None:
        """Return the last readable frame, with its kind: UMAP if that has been made, else PCA."""
        for step in reversed(self.steps("pca")):
            for kind in ("umap", "pca"):
                if frame := self.read(kind, step):
                    return kind, frame
        return None
