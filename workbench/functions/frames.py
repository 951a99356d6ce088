"""Give each frame that a function reports the epoch of the report that goes with it.

A loop may call `report_vectors` before `report` or after it. The order in time cannot tell which, so the order in the
code does: a call that stands above the last `report` belongs to the next one.
"""

import sys
from types import CodeType, FrameType

import numpy as np

from workbench.jobs.context import Context
from workbench.models.frames import recording
from workbench.models.frames.folder import MapFolder
from workbench.store.files import Json

Place = list[tuple[CodeType, int]]  # where each call on the stack stands, from the outermost


class Frames:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._report_place: Place = []
        self._ahead: list[int] = []  # steps that wait for their report
        self._claimed: list[int] = []  # those that the last report took up
        self._own_steps: set[int] = set()
        self._last_epoch: float = -1

    def add(self, vectors: np.ndarray, facts: Json) -> None:
        folder, progress = MapFolder(self._context.folder.map), self._context.progress
        last = None if progress.is_captured else progress.last_row.get("epoch")
        step = 1 + max(folder.steps("pca"), default=0)
        if self._report_place and not _stands_above(_place(), self._report_place):
            epoch = last
            if self._claimed and min(self._claimed) == min(self._own_steps):  # they were drawn before the loop
                recording.relabel(folder, self._claimed, last - 1 if last and last >= 1 else None)
            self._claimed = []
        else:
            epoch = step if last is None else last + 1 + len(self._ahead)
            self._ahead.append(step)
        self._own_steps.add(step)
        recording.record(folder, step, vectors, {**facts, "epoch": epoch})

    def reported(self, epoch: float, *, is_first: bool) -> None:
        """After a resume, the first report takes back the frames from its epoch on, as it does the rows."""
        self._report_place, self._claimed, self._ahead = _place(), self._ahead, []
        before, self._last_epoch = self._last_epoch, epoch
        if self._claimed or (is_first and self._context.folder.map.exists()):
            folder = MapFolder(self._context.folder.map)
            if is_first:
                recording.rewind(folder, epoch, self._own_steps)
            if (first := epoch - len(self._claimed) + 1) > before:
                for position, step in enumerate(self._claimed):
                    recording.relabel(folder, [step], first + position)
            elif not is_first or len(self._claimed) == 1:  # several frames to an epoch
                recording.relabel(folder, self._claimed, epoch)


def _place() -> Place:
    frame: FrameType | None = sys._getframe(3)  # the user's, above ours
    place = []
    while frame:
        place.append((frame.f_code, frame.f_lasti))
        frame = frame.f_back
    return place[::-1]


def _stands_above(this: Place, that: Place) -> bool:
    for (code, position), (other_code, other_position) in zip(this, that, strict=False):
        if code is not other_code:
            return False
        if position != other_position:
            return position < other_position
    return False
