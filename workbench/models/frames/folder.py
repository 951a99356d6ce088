"""The files of a map. A frame is one moment's 2-D coordinates of a fixed table of points.

points-KEY.parquet   names and labels
vectors-STEP.npz     the points' vectors at one step (training writes these)
pca-STEP.npz         a frame, written with the vectors
umap-STEP.npz        a frame, written by the projector while someone watches
"""

import io
import json
import zipfile
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from workbench.store.files import Json, replacing


@dataclass(frozen=True)
class Frame:
    """`facts` holds `epoch`, the `points` key, the `total` of which they are a sample, and the `metric`.

    A finished model's later frames add `titles`, and `trust`: the mean share of so many `neighbors` that is kept, among
    the `measured` points. They also have each point's own share, as `trust`.
    """

    values: np.ndarray
    facts: Json
    trust: np.ndarray | None = None


def unused_name(title: str, columns: Container[str]) -> str:
    """The title of a column that a map adds. One of the user's that has it keeps it."""
    while title in columns:
        title += " (computed)"
    return title


class MapFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = path / "projector.lock"
        self.lease = path / "watched"  # touched by views: the projector leaves when it grows old

    def points_file(self, key: str) -> Path:
        return self.path / f"points-{key}.parquet"

    def file(self, kind: str, step: int) -> Path:
        return self.path / f"{kind}-{step:08d}.npz"

    def steps(self, kind: str) -> list[int]:
        numbers = (path.stem.partition("-")[2] for path in self.path.glob(f"{kind}-*.npz"))
        return sorted(int(number) for number in numbers if number.isdecimal())

    def unprojected(self) -> list[int]:
        return sorted(set(self.steps("pca")) - set(self.steps("umap")))

    def is_damaged(self, kind: str, step: int) -> bool:
        return self.file(kind, step).exists() and not self._load(kind, step)

    def _load(self, kind: str, step: int) -> Frame | None:
        try:
            with np.load(io.BytesIO(self.file(kind, step).read_bytes())) as stored:
                return Frame(stored["values"], json.loads(stored["facts"].item()), stored.get("trust"))
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return None

    def read(self, kind: str, step: int) -> Frame | None:
        """None if the frame was thinned out since it was listed, is damaged, or is marked as not to be made."""
        if not (frame := self._load(kind, step)):
            return None
        if kind == "umap" and (flat := self.read("pca", step)):  # its epoch may have been settled since
            frame.facts["epoch"] = flat.facts["epoch"]
        return frame if len(frame.values) else None

    def write(self, kind: str, step: int, frame: Frame) -> None:
        self.path.mkdir(exist_ok=True)
        with replacing(self.file(kind, step)) as partial, partial.open("wb") as file:
            more: Json = {} if frame.trust is None else {"trust": frame.trust}
            np.savez(file, values=frame.values, facts=json.dumps(frame.facts), **more)

    def newest(self) -> tuple[str, Frame] | None:
        """The last whole frame and its kind: UMAP if that has been made, else PCA."""
        for step in reversed(self.steps("pca")):
            for kind in ("umap", "pca"):
                if frame := self.read(kind, step):
                    return kind, frame
        return None
