"""Limit what a function reports to what a kernel can show. What is past a limit is truncated, with one warning."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from workbench.jobs.context import Context
from workbench.jobs.redaction import Redactor
from workbench.store.files import Json

MOST_NAMES = 2000  # distinct names of metrics in a run
LONGEST_NAME = 200  # characters
LONGEST_TEXT = 10_000  # characters
TEXT_IN_ALL = 50_000_000  # characters in all text values together; later ones are cut to LONGEST_NAME

# Limits on the labels and vectors that are reported for the live map.
MOST_COLUMNS = 100
MOST_DIMENSIONS = 4096


class Limits:
    """Counts what one run has reported. Each method returns its argument, brought within the limits."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._names = {*context.progress.curves, *context.progress.last_row} - {"epoch", "seconds"}
        self._text_left = TEXT_IN_ALL
        self._has_warned = False
        self._redactor = Redactor()

    def row(self, metrics: Json) -> Json:
        row = {}
        for full_name, value in metrics.items():
            name = self._clean_text(full_name, LONGEST_NAME)
            if name not in self._names and len(self._names) >= MOST_NAMES:
                self._warn_once(f"A run keeps {MOST_NAMES:,} names, so {name!r} and further ones are left out")
                continue
            if isinstance(value, str):
                value = self._clean_text(value, LONGEST_TEXT if self._text_left > 0 else LONGEST_NAME)
                self._text_left -= len(value)
            self._names.add(name)
            row[name] = value
        return row

    def columns(self, column_names: Iterable[str]) -> list[str]:
        """Return the column names that a map keeps. The first column names the points, and is outside the limit."""
        names = list(column_names)
        if len(names) > 1 + MOST_COLUMNS:
            self._warn_once(f"A map keeps {MOST_COLUMNS} columns of labels, so further ones are left out")
        return names[: 1 + MOST_COLUMNS]

    def labels(self, values: list[Any]) -> list[Any]:
        return [self._clean_text(value, LONGEST_NAME) if isinstance(value, str) else value for value in values]

    def vectors(self, vectors: np.ndarray) -> np.ndarray:
        """Project wide vectors by adding up their blocks with random signs. Distances stay within a few percent."""
        if vectors.shape[1] <= MOST_DIMENSIONS:
            return vectors
        projected = np.zeros((len(vectors), MOST_DIMENSIONS), np.float32)
        rng = np.random.default_rng(0)
        for start in range(0, vectors.shape[1], MOST_DIMENSIONS):
            block = vectors[:, start : start + MOST_DIMENSIONS]
            signs = rng.choice(np.array([-1, 1], np.float32), block.shape[1])
            projected[:, : block.shape[1]] += block * signs
        return projected

    def _clean_text(self, text: str, longest: int) -> str:
        """Redact secrets, truncate, and replace what UTF-8 cannot encode."""
        text = self._redactor.values(text)
        if len(text) > longest:
            self._warn_once(f"The text {text[:20]!r}… has {len(text):,} characters, and is cut to {longest:,}")
            text = text[: longest - 1] + "…"
        return text if text.isascii() else text.encode(errors="replace").decode()

    def _warn_once(self, problem: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            text = f"{problem}. Keep anything large in a file under wb.checkpoint_dir()."
            warnings.showwarning(text, UserWarning, "wb.report", 0, line="")  # no filter can make this an error
            self._context.emit("facts", facts={"warning": text})
