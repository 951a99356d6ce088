"""Read what a function has displayed. Each output, such as a plot, is a JSON file in Jupyter's format.

The worker also prints a marker line where each new output belongs, so that a cell can keep text and plots in order.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.jobs.folder import Attempt
from workbench.jobs.redaction import Redactor
from workbench.store.files import Json, read_json, stamp_of

MARKER = re.compile(r"\[output (\d+): [^\n]*\]\n")
BASE64_TYPES = ("image/png", "image/jpeg", "image/gif", "application/pdf")


def marker(number: int, caption: str) -> str:
    return f"[output {number}: {caption}]\n"


def file_of(attempt: Attempt, number: int) -> Path:
    return attempt.displays / f"{number:04d}.json"


@dataclass(frozen=True)
class Output:
    path: Path
    stamp: tuple[int, ...]  # changes when the file is replaced with another output

    @property
    def number(self) -> int:
        return int(self.path.stem)

    def read(self) -> Json:
        """Return the output's `data`, by media type, and its `metadata`."""
        fallback: Json = {"data": {"text/plain": f"{self.path} is damaged."}, "metadata": {}}
        content = fallback | read_json(self.path)
        return content | {"data": without_secrets(content["data"])}


def without_secrets(data: Json) -> Json:
    """Redact the environment's secrets in an output's data, which is keyed by media type."""
    redactor = Redactor()

    def redact(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: redact(inner) for key, inner in part.items()}
        if isinstance(part, list):
            return [redact(inner) for inner in part]
        return redactor.values(part) if isinstance(part, str) else part

    return {media_type: part if media_type in BASE64_TYPES else redact(part) for media_type, part in data.items()}


def outputs_of(*attempts: Attempt) -> list[Output]:
    paths = (path for attempt in attempts for path in sorted(attempt.displays.glob("[0-9]*.json")))
    return [Output(path, tuple(stamp_of(path))) for path in paths]
