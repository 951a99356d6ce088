"""Keep a scene in step with a map's folder, reading each frame once.

A frame is the 2-D coordinates of the points of a map at one moment. A `Frame` is one as it is stored, and a
`Shown` is one ready for display. A track is the frames of one projection, UMAP or PCA, ordered by their `step`.
A point's trust is the share of its true nearest neighbours that are also its neighbours on the map.

A scene is all that a map shows, packed for the browser: an outline in JSON, and gzipped parts that hold the points.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
import pyarrow as pa

from workbench.errors import WorkbenchError
from workbench.maps.added import AddedPoints
from workbench.maps.captions import caption, trust_caption
from workbench.maps.lookups import find_unmapped
from workbench.maps.map_source import Columns, MapSource
from workbench.maps.shown import Shown
from workbench.models.frames.folder import Frame, unused_name
from workbench.store.files import Json
from workbench_widgets.map.scene import Scene

KINDS = ("umap", "pca")  # the better first

# A view that nobody closes stays in the kernel, so views of one map hold one copy of what they have in common.
_shared_frames: WeakValueDictionary[tuple[Path, str], Frame] = WeakValueDictionary()
_scenes: WeakValueDictionary[int, Scene] = WeakValueDictionary()


class _Loaded(NamedTuple):
    shown: Shown
    frame: Frame


def share_parts(scene: Scene) -> None:
    """Replace each packed part of a scene by an equal one that another scene holds, to save memory."""
    scenes = [reference() for reference in _scenes.valuerefs()]  # a copy, since other views' threads add theirs
    others = [other.parts for other in scenes if other is not None and other is not scene]
    for key, part in scene.parts.items():
        for parts in others:
            held = parts.get(key)
            if held is not None and held == part:
                scene.parts[key] = held
                break
    _scenes[id(scene)] = scene


class MapFrames:
    """Reads the frames of a map's source, caches them, and puts them into a scene."""

    def __init__(self, source: MapSource, scene: Scene, marked: Sequence[tuple[str, str]] = ()) -> None:
        """`marked` has the type and the name of points that are always to be marked."""
        self._source = source
        self._scene = scene
        self._marked = marked
        self._loaded: dict[str, _Loaded | None] = {}  # by key; None for a frame that could not be read
        self._tables: dict[str, pd.DataFrame] = {}
        self._labels: dict[str, Columns] = {}  # the user's, by the key of a table
        self._stamp = 0  # of those labels
        self.added = AddedPoints(source)
        self.problem = ""  # why the user's labels cannot be read
        self.damaged = ""  # the newest frame's file, if that cannot be read
        self.lags = False  # whether UMAP has frames, but none yet for the last PCA frame

    def update(self) -> bool:
        """Read any new frames into the scene, and return whether it has changed."""
        self._check_labels()
        tracks = self._read_tracks()
        if {name: frames for name, frames in tracks.items() if frames} == self._scene.tracks:
            return False
        for frames in tracks.values():
            for shown in frames:
                if shown.key not in self._scene.frames:
                    self._scene.add(shown)
        self._scene.arrange(tracks)
        share_parts(self._scene)
        for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
            pool.release_unused()  # packing a large table leaves several times its size behind
        return True

    def newest(self) -> Shown | None:
        """Return the last readable frame, in UMAP if that has been made. It does not enter the scene."""
        self._check_labels()
        for step in reversed(self._source.folder.steps("pca")):
            for kind in KINDS:
                key = self._key(kind, step)
                if shown := self._load(kind, step, key):
                    self._forget_all_but({key})
                    return shown
        return None

    def stored(self, shown: Shown) -> Frame | None:
        """Return the stored frame behind one that is shown, or None once a later frame has taken its place."""
        loaded = self._loaded.get(shown.key)
        return loaded.frame if loaded else None

    def _check_labels(self) -> None:
        """Forget the labels if they have changed. Each frame then has another key, and so is prepared again."""
        stamp = self._source.stamp
        if stamp != self._stamp:
            self._stamp, self._labels, self.problem = stamp, {}, ""

    def _read_tracks(self) -> dict[str, list[Shown]]:
        """Return the frames of the UMAP and PCA tracks, and set `damaged` and `lags`."""
        folder = self._source.folder
        umap_keys = {step: self._key("umap", step) for step in folder.steps("umap")}
        pca_keys = {step: self._key("pca", step) for step in folder.steps("pca")}
        pca: dict[int, Shown] = {}
        for step, key in pca_keys.items():
            if shown := self._load("pca", step, key):
                pca[step] = shown
        umap = {step: self._load("umap", step, key) for step, key in umap_keys.items() if step in pca}

        last_step = max(pca_keys, default=0)
        last_file = folder.file("pca", last_step)
        self.damaged = str(last_file) if last_step not in pca and last_file.exists() else ""
        self.lags = bool(umap) and max(umap) < max(pca)

        # Where there is no UMAP, or none yet, the PCA stands in.
        is_stuck = self.lags and not self._source.can_project
        if umap and not is_stuck:
            umap_track = [shown or pca[step] for step, shown in umap.items()]
        else:
            umap_track = list(pca.values())
        self._forget_all_but({*umap_keys.values(), *pca_keys.values()})
        return {"UMAP": umap_track, "PCA": list(pca.values())}

    def _key(self, kind: str, step: int) -> str:
        """Return a key that changes when the frame is written again. A UMAP frame's epoch is in the PCA's file.

        After a comma comes what the user has changed: the labels and the added points.
        """
        written = 0
        for file_kind in {kind, "pca"}:
            with suppress(FileNotFoundError):
                written += self._source.folder.file(file_kind, step).stat().st_mtime_ns
        return f"{kind} {step} {written}, {self._stamp}{self.added.key}"

    def _load(self, kind: str, step: int, key: str) -> Shown | None:
        """Return a frame, which is read only the first time, or None if it cannot be read."""
        if key not in self._loaded:
            folder = self._source.folder
            stored_key = folder.path, key.partition(",")[0]
            frame = _shared_frames.get(stored_key) or folder.read(kind, step)
            if frame is None:
                self._loaded[key] = None
            else:
                _shared_frames[stored_key] = frame
                self._loaded[key] = _Loaded(self._prepare(kind, step, key, frame), frame)
        loaded = self._loaded[key]
        return loaded.shown if loaded else None

    def _prepare(self, kind: str, step: int, key: str, frame: Frame) -> Shown:
        table_key = _table_key(frame)
        if table_key not in self._tables:
            self._tables[table_key] = self._source.table(frame)
        table = self._tables[table_key]
        points = self._source.points(frame, table)
        shown = Shown(
            key,
            table_key,
            points,
            frame.values,
            caption(kind, frame),
            frame.facts.get("titles", ()),
            step,
            is_sample=len(points) < frame.facts["total"],
            trust=trust_caption(frame),
            pins=[pin for type_, name in self._marked for pin in self._pins(type_, name, points, frame)],
            changing=[name for name in points if name not in table],
            images=self._source.images(frame, table),
            hidden_types=frame.facts.get("hidden_types", ()),
        )
        return self.added.extend(self._with_labels(shown), frame)

    def _with_labels(self, shown: Shown) -> Shown:
        """Add the columns of the user's labels. A column of ours that has the same name, such as "cluster", yields."""
        if shown.table not in self._labels:
            try:
                self._labels[shown.table] = self._source.labeled(shown.points)
            except WorkbenchError as error:
                self._labels[shown.table], self.problem = {}, str(error)
        labels = self._labels[shown.table]
        renamed = {name: unused_name(name, labels) for name in labels if name in shown.points}
        columns = {renamed.get(name, name): column for name, column in shown.points.items()} | labels
        return replace(
            shown,
            table=", ".join([shown.table, *renamed.values()]),
            points=pd.DataFrame(columns, copy=False),
            labeled=list(labels),
            changing=[renamed.get(name, name) for name in shown.changing],
        )

    def _pins(self, type_: str, name: str, points: pd.DataFrame, frame: Frame) -> list[Json]:
        """Locate the entities of this type and name. One that is not in the frame's sample is looked up and placed."""

        def rows_in(table: pd.DataFrame) -> np.ndarray:
            is_named = table.filter(["name", "display_name"]).isin([name]).any(axis=1)
            return np.flatnonzero(is_named & table["type"].isin([type_]))

        places = frame.values[rows_in(points)]
        if not len(places):
            hits = find_unmapped(self._source, name, frame)
            places = hits[["x", "y"]].to_numpy()[rows_in(hits)]
        return [{"title": name, "x": x, "y": y} for x, y in places.tolist()]

    def _forget_all_but(self, keys: set[str]) -> None:
        self._loaded = {key: loaded for key, loaded in self._loaded.items() if key in keys}
        in_use = {_table_key(loaded.frame) for loaded in self._loaded.values() if loaded}
        self._tables = {key: self._tables[key] for key in in_use}
        self._labels = {key: labels for key, labels in self._labels.items() if key in in_use}


def _table_key(frame: Frame) -> str:
    return f"table {frame.facts['points']}"
