"""Keep what a function reports to what a kernel can show. Past a limit things are cut, with one warning."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from workbench.jobs.context import Context
from workbench.jobs.redaction import Redactor
from workbench.store.files import Json

MOST_NAMES, LONGEST_NAME = 2000, 200
LONGEST_TEXT, TEXT_IN_ALL = 10_000, 50_000_000  # once that is used up, a text is as short as a name
MOST_COLUMNS, MOST_DIMENSIONS = 100, 4096  # of a map


class Limits:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._names = {*context.progress.curves, *context.progress.last_row} - {"epoch", "seconds"}
        self._text_left, self._has_warned = TEXT_IN_ALL, False
        self._redactor = Redactor()

    def row(self, metrics: Json) -> Json:
        row = {}
        for given, value in metrics.items():
            if (name := self._cut(given, LONGEST_NAME)) not in self._names and len(self._names) >= MOST_NAMES:
                self._warn(f"A run keeps {MOST_NAMES:,} names, so {name!r} and further ones are left out")
                continue
            if isinstance(value, str):
                value = self._cut(value, LONGEST_TEXT if self._text_left > 0 else LONGEST_NAME)
                self._text_left -= len(value)
            self._names.add(name)
            row[name] = value
        return row

    def columns(self, titles: Iterable[str]) -> list[str]:
        """Of a map. The first is the points' names."""
        if len(titles := list(titles)) > 1 + MOST_COLUMNS:
            self._warn(f"A map keeps {MOST_COLUMNS} columns of labels, so further ones are left out")
        return titles[: 1 + MOST_COLUMNS]

    def labels(self, values: list[Any]) -> list[Any]:
        return [self._cut(value, LONGEST_NAME) if isinstance(value, str) else value for value in values]

    def vectors(self, vectors: np.ndarray) -> np.ndarray:
        """Wide ones are folded with random signs, which keeps distances to within a few percent."""
        if vectors.shape[1] <= MOST_DIMENSIONS:
            return vectors
        folded, rng = np.zeros((len(vectors), MOST_DIMENSIONS), np.float32), np.random.default_rng(0)
        for start in range(0, vectors.shape[1], MOST_DIMENSIONS):
            part = vectors[:, start : start + MOST_DIMENSIONS]
            folded[:, : part.shape[1]] += part * rng.choice(np.array([-1, 1], np.float32), part.shape[1])
        return folded

    def _cut(self, text: str, most: int) -> str:
        text = self._redactor.values(text)
        if len(text) > most:
            self._warn(f"The text {text[:20]!r}… has {len(text):,} characters, and is cut to {most:,}")
            text = text[: most - 1] + "…"
        return text if text.isascii() else text.encode(errors="replace").decode()

    def _warn(self, what: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            text = f"{what}. Keep anything large in a file under wb.checkpoint_dir()."
            warnings.showwarning(text, UserWarning, "wb.report", 0, line="")  # no filter can make this an error
            self._context.emit("facts", facts={"warning": text})
