"""The thumbnails of a map's points, packed for the browser as one part of a scene, which frames share."""

import base64
import gzip
import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.errors import Damaged
from workbench.store.checksums import checked
from workbench.units import MB

MOST_BYTES = 32 * MB  # of the thumbnails on one map


@dataclass(frozen=True)
class MapImages:
    key: str  # of their part. Frames with the same key have the same images in the same order
    file: Path
    rows: np.ndarray = field(compare=False)  # each point's row in the file

    def pack(self) -> bytes:
        """Return gzipped JSON: the thumbnails end to end, where each `ends`, and a `note` if some are left out."""
        try:
            thumbnails, note = self._read()
        except Damaged as error:  # the map is still of use
            thumbnails, note = pa.array([], pa.large_binary()), f"The images are not shown. {error}"
        ends = np.cumsum(pc.binary_length(thumbnails).fill_null(0).to_numpy(), dtype=np.uint32)
        content = b"".join(thumbnails.drop_null().to_pylist())
        part = {"ends": base64.b64encode(ends.data).decode(), "content": base64.b64encode(content).decode()}
        return gzip.compress(json.dumps({**part, "note": note}).encode(), 1, mtime=0)

    def _read(self) -> tuple[pa.ChunkedArray, str]:
        from workbench.data.images.thumbnails import read_thumbnails

        most = int(MOST_BYTES * pq.read_metadata(checked(self.file)).num_rows / self.file.stat().st_size)
        if len(self.rows) <= most:
            return read_thumbnails(self.file, self.rows), ""
        is_shown = np.random.default_rng(0).permutation(len(self.rows)) < most
        note = f"A random {most:,} of the points have their image here. In model.map(points={most}), all do."
        return read_thumbnails(self.file, np.where(is_shown, self.rows, -1)), note
