"""Bases as small numbers: 0 to 3 are A, C, G and T, and 4 is unknown. On disk, two share a byte."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from workbench.data.layout import SPLITS
from workbench.data.worker.named import NamedData
from workbench.errors import InputError
from workbench.store.checksums import checked
from workbench.store.damage import damaged
from workbench.store.files import Json

BASES, UNKNOWN, INVALID = "ACGTN", 4, 255
AMBIGUOUS = "NRYSWKMBDHVX-."
ONE_HOT = np.vstack([np.eye(4), np.full(4, 0.25)]).astype(np.float32)
COMPLEMENT = np.array([3, 2, 1, 0, UNKNOWN], np.uint8)
_KNOWN = {**dict.fromkeys(AMBIGUOUS, UNKNOWN), "A": 0, "C": 1, "G": 2, "T": 3, "U": 3}
_CODES = bytes(_KNOWN.get(chr(byte).upper(), INVALID) if byte < 128 else INVALID for byte in range(256))


def as_codes(text: bytes) -> bytes:
    """A code for each letter, which is INVALID for one that is no base."""
    return text.translate(_CODES)


def encode(
    texts: Sequence[bytes], length: int, names: Sequence[object], tally: Counter[str] | None = None
) -> np.ndarray:
    """[n, length], each trimmed or padded with unknown bases about its centre. `tally` counts what was changed."""
    tally, fitted = Counter() if tally is None else tally, []
    for text, name in zip(texts, names, strict=True):
        codes = as_codes(text)
        if INVALID in codes:
            place = codes.index(INVALID)
            letter = text[place : place + 4].decode(errors="replace")[0]
            raise InputError(f"The sequence {name!r} has {letter!r} at base {place + 1:,}, so it is not DNA.")
        spare = len(codes) - length
        tally["trimmed"] += spare > 0
        tally["padded"] += spare < 0
        tally["lower"] += not text.isupper()
        tally["unknown"] += UNKNOWN in codes
        centred = codes[spare // 2 :] if spare >= 0 else b"\4" * (-spare // 2) + codes
        fitted.append(centred[:length].ljust(length, b"\4"))
    return np.frombuffer(b"".join(fitted), np.uint8).reshape(len(texts), length)


def decode(codes: np.ndarray) -> list[str]:
    return [row.tobytes().decode() for row in np.frombuffer(BASES.encode(), np.uint8)[codes]]


def pack(codes: np.ndarray) -> np.ndarray:
    even = np.pad(codes, ((0, 0), (0, codes.shape[1] % 2)))
    return even[:, ::2] | even[:, 1::2] << 4


def unpack(packed: np.ndarray, length: int) -> np.ndarray:
    return np.stack([packed & 15, packed >> 4], axis=2).reshape(len(packed), -1)[:, :length]


class StoredSequences(NamedData):
    """The arrays are mapped, so only the rows that are asked for are read."""

    @cached_property
    def facts(self) -> Json:
        return self.manifest["sequences"]

    @cached_property
    def _packed(self) -> np.ndarray:
        path, shape = checked(self.path / "codes.uint8"), (self.num_entities, (self.facts["length"] + 1) // 2)
        if path.stat().st_size < shape[0] * shape[1]:
            raise damaged(path)
        return np.memmap(path, np.uint8, "r", shape=shape)

    @cached_property
    def targets(self) -> np.ndarray:
        return np.load(checked(self.path / "targets.npy"), mmap_mode="r")

    def codes(self, rows: np.ndarray) -> np.ndarray:
        return unpack(np.asarray(self._packed[rows]), self.facts["length"])

    def rows(self, split: str) -> np.ndarray:
        if split not in self.facts["splits"]:
            raise InputError(f"There are no {split!r} sequences, only {' and '.join(map(repr, self.facts['splits']))}.")
        return np.flatnonzero(np.load(checked(self.path / "splits.npy")) == SPLITS.index(split))
