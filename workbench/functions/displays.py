"""What a function has displayed: a file for each output, in the form that Jupyter gives to one.

The worker also prints a line where each new output belongs, so that a cell can keep the order of text and figures.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.jobs.folder import Attempt
from workbench.jobs.redaction import Redactor
from workbench.store.files import Json, read_json, stamp_of

MARK = re.compile(r"\[output (\d+): [^\n]*\]\n")
ENCODED = ("image/png", "image/jpeg", "image/gif", "application/pdf")  # in base64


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
        content: Json = {"data": {"text/plain": f"{self.path} is damaged."}, "metadata": {}} | read_json(self.path)
        return content | {"data": without_secrets(content["data"])}


def without_secrets(data: Json) -> Json:
    """An output by media type, without the environment's secrets."""
    redactor = Redactor()

    def hide(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: hide(inner) for key, inner in part.items()}
        if isinstance(part, list):
            return [hide(inner) for inner in part]
        return redactor.values(part) if isinstance(part, str) else part

    return {kind: part if kind in ENCODED else hide(part) for kind, part in data.items()}


def outputs_of(*attempts: Attempt) -> list[Output]:
    paths = (path for attempt in attempts for path in sorted(attempt.displays.glob("[0-9]*.json")))
    return [Output(path, tuple(stamp_of(path))) for path in paths]
