"""The map of a run: the PCA frames that it records as it trains, and UMAP frames that are made while someone looks.

A frame is the 2-D coordinates of the points of a map at one moment.
"""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from workbench.data.dataset import Dataset
from workbench.data.layout import DataFolder
from workbench.errors import WorkbenchError
from workbench.jobs.job import Request
from workbench.jobs.run import Run
from workbench.maps import calls
from workbench.maps.map_source import MapSource
from workbench.models.frames.folder import Frame, MapFolder
from workbench.models.model import Model
from workbench.models.run import ModelRun
from workbench.store.checksums import find_damage

LINGER_SECONDS = 30  # the projection job stays this long after its last frame, as starting one takes seconds


class RunMap(MapSource):
    def __init__(self, run: Run) -> None:
        super().__init__(MapFolder(run._job.folder.map), run.path, run.name)
        self._run = run
        self._last_needed = 0.0  # when a frame last waited for its UMAP

    def is_growing(self) -> bool:
        return self._run.path.exists() and not self._run.state.is_over

    @property
    def is_busy(self) -> bool:
        return super().is_busy or self.is_growing()

    @property
    def kept_epoch(self) -> int | None:
        is_over = isinstance(self._run, ModelRun) and self._run.path.exists() and not self.is_growing()
        return self._run.progress.best.get("epoch") if is_over else None

    def points_file(self, frame: Frame) -> Path:
        """Return the file of the frame's points. If a training run's copy is damaged, return its data's original."""
        file = super().points_file(frame)
        if isinstance(self._run, ModelRun) and find_damage(file):
            return DataFolder(self._run._data_path).sample_table
        return file

    def keep_projecting(self) -> None:
        """Start or check the UMAP job. It has low priority, except for the last frame of a run that is over."""
        pending = self.folder.unprojected()
        is_growing = self.is_growing()
        if pending:
            self._last_needed = time.monotonic()
        is_lingering = self._projection.job and is_growing and time.monotonic() < self._last_needed + LINGER_SECONDS
        if pending or is_lingering:
            with suppress(OSError):
                self.folder.lease.touch()  # the job ends when this file grows old
        is_awaited = bool(pending) and not is_growing and pending[-1:] == self.folder.steps("pca")[-1:]
        request = Request(
            calls.project_run(self.folder.path), {"is_awaited": is_awaited}, threads=1, needs_process=True
        )
        has_work = bool(pending) and self.can_project
        self._projection.keep(self._watcher, lambda: request if has_work else None, is_awaited=is_awaited)

    def model(self) -> Model | None:
        if isinstance(self._run, ModelRun) and self._run.family.has_vectors:
            return self._run._best_model(pin=False)
        return None

    def _settings(self) -> Mapping[str, Any]:
        return self._run.settings if isinstance(self._run, ModelRun) else {}

    def _data_path(self) -> Path | None:
        return self._run._data_path if isinstance(self._run, ModelRun) else None

    def _data_class(self) -> type[Dataset] | None:
        if isinstance(self._run, ModelRun):
            with suppress(WorkbenchError, OSError):  # a run keeps its map even if its family or its data is gone
                return self._run.family.data
        return None
