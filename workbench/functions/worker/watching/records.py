"""A file of JSON Lines that stays small over days, by thinning out its rows evenly in time."""

import json
import math
from contextlib import suppress
from pathlib import Path

from workbench.store.files import Json, replacing

MOST_ROWS = 400
MOST_BYTES = 2 * 2**20
FEWEST_ROWS = 6  # are kept, however long each is


class BoundedLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._times: list[float] = []  # of the rows in the file
        self._bytes = 0

    def add(self, row: Json) -> None:
        """Append a row, which has the key `seconds`. If the disk is full it is dropped."""
        line = json.dumps(row, separators=(",", ":")).encode() + b"\n"
        with suppress(OSError):
            if len(self._times) >= MOST_ROWS or (self._bytes > MOST_BYTES and len(self._times) >= 2 * FEWEST_ROWS):
                self._thin()
            with self._path.open("ab") as file:
                file.write(line)
            self._times.append(row["seconds"])
            self._bytes += len(line)

    def _thin(self) -> None:
        """Keep about half: the latest rows, and the first in each of some equal periods."""
        rows = list(zip(self._times, self._path.read_bytes().splitlines(keepends=True), strict=False))
        latest = max(1, len(rows) // 8)
        start, period = rows[0][0], (rows[-1][0] - rows[0][0]) / (len(rows) * 3 // 8) or 1.0
        firsts = {(seconds - start) // period: (seconds, line) for seconds, line in reversed(rows[:-latest])}
        rows = [*reversed(firsts.values()), *rows[-latest:]]
        content = b"".join(line for _, line in rows)
        with replacing(self._path) as partial:
            partial.write_bytes(content)
        self._times, self._bytes = [seconds for seconds, _ in rows], len(content)


def rounded(number: float | None) -> float | None:
    """Return four significant digits, which keep the file short."""
    return float(f"{number:.4g}") if number is not None and math.isfinite(number) else number
