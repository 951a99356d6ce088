"""Keep a scene in step with a map's folder, reading each frame once."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
import pyarrow as pa

from workbench.maps.sources import MapSource, caption, trust_caption
from workbench.models.frames.folder import Frame
from workbench.store.files import Json
from workbench_widgets.map.scene import Scene, Shown

KINDS = ("umap", "pca")
Stored = tuple[Shown, Frame]

# A view that nobody closes stays in the kernel, so views of one map hold one copy of what they have in common.
_frames: WeakValueDictionary[tuple[Path, str], Frame] = WeakValueDictionary()
_scenes: WeakValueDictionary[int, Scene] = WeakValueDictionary()


def share_parts(scene: Scene) -> None:
    """Swap each of its packed parts for an equal one that another scene holds."""
    others = [other.parts for reference in _scenes.valuerefs() if (other := reference()) and other is not scene]
    for key, part in scene.parts.items():
        scene.parts[key] = next((held for parts in others if (held := parts.get(key)) == part), part)
    _scenes[id(scene)] = scene


class MapFrames:
    def __init__(self, source: MapSource, scene: Scene, marked: Sequence[tuple[str, str]] = ()) -> None:
        """`marked` has the type and the name of points that are always to be marked."""
        self._source, self._scene, self._marked = source, scene, marked
        self._read: dict[str, Stored | None] = {}
        self._tables: dict[str, pd.DataFrame] = {}
        self.damaged = ""  # the newest frame's file, if that cannot be read
        self.lags = False  # whether UMAP has frames, but not the last

    def update(self) -> bool:
        """Say whether the scene has changed."""
        folder = self._source.folder
        keys = {kind: {step: self._key(kind, step) for step in folder.steps(kind)} for kind in KINDS}
        flat = {step: shown for step, key in keys["pca"].items() if (shown := self._shown("pca", step, key))}
        laid = {step: self._shown("umap", step, key) for step, key in keys["umap"].items() if step in flat}
        last = max(keys["pca"], default=0)
        self.damaged = str(file) if last not in flat and (file := folder.file("pca", last)).exists() else ""
        self.lags = bool(laid) and max(laid) < max(flat)
        # Where there is no UMAP, or none yet, the PCA stands in.
        is_stuck = self.lags and not self._source.can_project
        umap = [shown or flat[step] for step, shown in laid.items()] if laid and not is_stuck else [*flat.values()]
        tracks = {"UMAP": umap, "PCA": [*flat.values()]}
        self._forget_all_but({key for own in keys.values() for key in own.values()})
        if {name: frames for name, frames in tracks.items() if frames} == self._scene.tracks:
            return False
        for shown in (shown for frames in tracks.values() for shown in frames):
            if shown.key not in self._scene.frames:
                self._scene.add(shown)
        self._scene.arrange(tracks)
        share_parts(self._scene)
        for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
            pool.release_unused()  # packing a large table leaves several times its size behind
        return True

    def newest(self) -> Shown | None:
        """The last whole frame, in UMAP if that has been made. It does not enter the scene."""
        for step in reversed(self._source.folder.steps("pca")):
            for kind in KINDS:
                if shown := self._shown(kind, step, key := self._key(kind, step)):
                    self._forget_all_but({key})
                    return shown
        return None

    def stored(self, shown: Shown) -> Frame | None:
        """None once a later frame has taken its place."""
        return found[1] if (found := self._read.get(shown.key)) else None

    def _key(self, kind: str, step: int) -> str:
        """A UMAP frame takes its epoch from the PCA's file."""
        written = 0
        for own in {kind, "pca"}:
            with suppress(FileNotFoundError):
                written += self._source.folder.file(own, step).stat().st_mtime_ns
        return f"{kind} {step} {written}"

    def _shown(self, kind: str, step: int, key: str) -> Shown | None:
        if key not in self._read:
            folder = self._source.folder
            if frame := _frames.get((folder.path, key)) or folder.read(kind, step):
                _frames[folder.path, key] = frame
            self._read[key] = (self._prepared(kind, step, key, frame), frame) if frame else None
        return found[0] if (found := self._read[key]) else None

    def _prepared(self, kind: str, step: int, key: str, frame: Frame) -> Shown:
        if (table := f"table {frame.facts['points']}") not in self._tables:
            self._tables[table] = self._source.table(frame)
        points = self._source.points(frame, self._tables[table])
        return Shown(
            key,
            table,
            points,
            frame.values,
            caption(kind, frame),
            frame.facts.get("titles", ()),
            step,
            is_sample=len(points) < frame.facts["total"],
            trust=trust_caption(frame),
            pins=[pin for type_, name in self._marked for pin in self._pins(type_, name, points, frame)],
        )

    def _pins(self, type_: str, name: str, points: pd.DataFrame, frame: Frame) -> list[Json]:
        def rows_in(table: pd.DataFrame) -> np.ndarray:
            is_named = table.filter(["name", "display_name"]).isin([name]).any(axis=1)
            return np.flatnonzero(is_named & table["type"].isin([type_]))

        if not len(places := frame.values[rows_in(points)]):
            found = self._source.find(name, frame)
            places = found[["x", "y"]].to_numpy()[rows_in(found)]
        return [{"title": name, "x": x, "y": y} for x, y in places.tolist()]

    def _forget_all_but(self, keys: set[str]) -> None:
        self._read = {key: found for key, found in self._read.items() if key in keys}
        self._tables = {found[0].table: self._tables[found[0].table] for found in self._read.values() if found}
