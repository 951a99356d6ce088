"""What a function has displayed: a file for each output, in the form that Jupyter gives to one.

The worker also prints a line where each new output belongs, so that a cell can keep the order of text and figures.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from workbench.files import Json, read_json, stamp_of
from workbench.jobs.folder import Attempt

MARK = re.compile(r"\[output (\d+): [^\n]*\]\n")


def mark(number: int, words: str) -> str:
    return f"[output {number}: {words}]\n"


def file_of(attempt: Attempt, number: int) -> Path:
    return attempt.displays / f"{number:04d}.json"


@dataclass(frozen=True)
class Output:
    path: Path
    stamp: tuple[int, ...]  # differs once another has taken its place

    @property
    def number(self) -> int:
        return int(self.path.stem)

    def read(self) -> Json:
        """Its `data` by media type, and its `metadata`."""
        return {"data": {"text/plain": f"{self.path} is damaged."}, "metadata": {}} | read_json(self.path)


def outputs_of(*attempts: Attempt) -> list[Output]:
    paths = (path for attempt in attempts for path in sorted(attempt.displays.glob("[0-9]*.json")))
    return [Output(path, tuple(stamp_of(path))) for path in paths]
