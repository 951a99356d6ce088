"""Label each frame of the live map with the epoch of the `wb.report` call that goes with it.

Each call of `report_vectors` makes one frame, and frames are numbered by their "step". A loop may call it before
`report` or after it. The order in time cannot tell which, so the order in the code does: a call that comes earlier in
the code than the last `report` belongs to the next one.
"""

import sys
from types import CodeType, FrameType

import numpy as np

from workbench.jobs.context import Context
from workbench.models.frames import recording
from workbench.models.frames.folder import MapFolder
from workbench.store.files import Json

CallSite = list[tuple[CodeType, int]]  # the code and the bytecode offset of each call on the stack, the outermost first


class FrameRecorder:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._last_report_site: CallSite = []
        self._waiting_steps: list[int] = []  # frames that wait for their report
        self._claimed_steps: list[int] = []  # frames that were waiting when the last report came
        self._steps_of_this_attempt: set[int] = set()
        self._last_epoch: float = -1

    def add(self, vectors: np.ndarray, facts: Json, columns: bytes | None) -> None:
        """Record a frame. One that waits for its report gets a provisional epoch. `facts` is its metadata."""
        folder = MapFolder(self._context.folder.map)
        progress = self._context.progress
        last_epoch = None if progress.is_captured else progress.last_row.get("epoch")
        step = 1 + max(folder.steps("pca"), default=0)

        follows_its_report = self._last_report_site and not _comes_before(_users_call_site(), self._last_report_site)
        if follows_its_report:
            epoch = last_epoch
            if self._claimed_steps and min(self._claimed_steps) == min(self._steps_of_this_attempt):
                # The frames that the first report claimed were drawn before the loop.
                epoch_before = last_epoch - 1 if last_epoch and last_epoch >= 1 else None
                recording.relabel(folder, self._claimed_steps, epoch_before)
            self._claimed_steps = []
        else:
            epoch = step if last_epoch is None else last_epoch + 1 + len(self._waiting_steps)
            self._waiting_steps.append(step)
        self._steps_of_this_attempt.add(step)
        recording.record(folder, step, vectors, {**facts, "epoch": epoch}, columns)

    def on_report(self, epoch: float, *, is_first: bool) -> None:
        """Give the waiting frames their epoch.

        After a resume, the first report also drops the earlier attempts' frames from its epoch on, as it does the rows.
        """
        self._last_report_site = _users_call_site()
        self._claimed_steps = self._waiting_steps
        self._waiting_steps = []
        previous_epoch = self._last_epoch
        self._last_epoch = epoch
        may_need_rewinding = is_first and self._context.folder.map.exists()
        if not self._claimed_steps and not may_need_rewinding:
            return

        folder = MapFolder(self._context.folder.map)
        if is_first:
            recording.rewind(folder, epoch, self._steps_of_this_attempt)
        first_epoch = epoch - len(self._claimed_steps) + 1
        if first_epoch > previous_epoch:  # there are enough epochs for each frame to have its own
            for position, step in enumerate(self._claimed_steps):
                recording.relabel(folder, [step], first_epoch + position)
        elif not is_first or len(self._claimed_steps) == 1:  # several frames to an epoch
            recording.relabel(folder, self._claimed_steps, epoch)


def _users_call_site() -> CallSite:
    # Skip this function, the method of FrameRecorder, and `report` or `report_vectors`.
    stack_frame: FrameType | None = sys._getframe(3)
    site = []
    while stack_frame:
        site.append((stack_frame.f_code, stack_frame.f_lasti))
        stack_frame = stack_frame.f_back
    return site[::-1]


def _comes_before(site: CallSite, other: CallSite) -> bool:
    """Return whether `site` is earlier in the code than `other`, in the function where their stacks part."""
    for (code, offset), (other_code, other_offset) in zip(site, other, strict=False):
        if code is not other_code:
            return False
        if offset != other_offset:
            return offset < other_offset
    return False
