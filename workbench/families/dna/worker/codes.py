"""Encode bases as small numbers, their codes: 0 to 3 are A, C, G and T, and 4 is unknown. On disk, two share a byte."""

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

BASES = "ACGTN"  # the letter of each code
UNKNOWN = 4
INVALID = 255  # for a character that is no base
AMBIGUOUS = "NRYSWKMBDHVX-."  # IUPAC's letters for several bases, and marks of masking and gaps
ONE_HOT = np.vstack([np.eye(4), np.full(4, 0.25)]).astype(np.float32)  # a row for each code
COMPLEMENT = np.array([3, 2, 1, 0, UNKNOWN], np.uint8)
_CODE_OF_LETTER = {**dict.fromkeys(AMBIGUOUS, UNKNOWN), "A": 0, "C": 1, "G": 2, "T": 3, "U": 3}
_CODE_OF_BYTE = bytes(_CODE_OF_LETTER.get(chr(byte).upper(), INVALID) for byte in range(128)) + bytes([INVALID]) * 128
_PADDING = bytes([UNKNOWN])


def as_codes(text: bytes) -> bytes:
    """Return a code for each letter, which is INVALID for one that is no base."""
    return text.translate(_CODE_OF_BYTE)


def encode(
    texts: Sequence[bytes], length: int, names: Sequence[object], tally: Counter[str] | None = None
) -> np.ndarray:
    """Return [n, length] codes, with each sequence trimmed or padded with unknown bases about its centre.

    names: what an error calls each sequence.
    tally: counts the sequences that were trimmed or padded, and those with lower case or unknown bases.
    """
    if tally is None:
        tally = Counter()
    rows = []
    for text, name in zip(texts, names, strict=True):
        codes = as_codes(text)
        if INVALID in codes:
            position = codes.index(INVALID)
            letter = text[position : position + 4].decode(errors="replace")[0]  # UTF-8 takes up to 4 bytes
            raise InputError(f"The sequence {name!r} has {letter!r} at base {position + 1:,}, so it is not DNA.")
        excess = len(codes) - length
        tally["trimmed"] += excess > 0
        tally["padded"] += excess < 0
        tally["lower"] += not text.isupper()
        tally["unknown"] += UNKNOWN in codes
        if excess >= 0:
            rows.append(codes[excess // 2 : excess // 2 + length])
        else:
            left_padding = _PADDING * (-excess // 2)
            rows.append((left_padding + codes).ljust(length, _PADDING))
    return np.frombuffer(b"".join(rows), np.uint8).reshape(len(texts), length)


def decode(codes: np.ndarray) -> list[str]:
    """Return each row of codes as text."""
    letters = np.frombuffer(BASES.encode(), np.uint8)[codes]
    return [row.tobytes().decode() for row in letters]


def reverse_complement(codes: np.ndarray) -> np.ndarray:
    """Return the other strand of each row."""
    return COMPLEMENT[codes[:, ::-1]]


def shifted(codes: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Move each row by up to `most` bases either way. Unknown bases fill the gap."""
    if not most:
        return codes
    padded = np.pad(codes, ((0, 0), (most, most)), constant_values=UNKNOWN)
    windows = np.lib.stride_tricks.sliding_window_view(padded, codes.shape[1], axis=1)
    return windows[np.arange(len(codes)), rng.integers(2 * most + 1, size=len(codes))]


def pack(codes: np.ndarray) -> np.ndarray:
    """Put each two codes of a row into one byte, the first in its low half."""
    even_length = np.pad(codes, ((0, 0), (0, codes.shape[1] % 2)))
    return even_length[:, ::2] | even_length[:, 1::2] << 4


def unpack(packed: np.ndarray, length: int) -> np.ndarray:
    """Undo `pack`, and return [rows, length] codes."""
    return np.stack([packed & 15, packed >> 4], axis=2).reshape(len(packed), 2 * packed.shape[1])[:, :length]


class StoredSequences(NamedData):
    """Reads imported sequences. The arrays are memory-mapped, so only the rows that are asked for are read."""

    @cached_property
    def facts(self) -> Json:
        """The manifest's entry with the sequences' `length`, the names of the `targets`, and the sizes of `splits`."""
        return self.manifest["sequences"]

    @cached_property
    def _packed(self) -> np.ndarray:
        path = checked(self.path / "codes.uint8")
        bytes_per_row = (self.facts["length"] + 1) // 2
        if path.stat().st_size < self.num_entities * bytes_per_row:
            raise damaged(path)
        return np.memmap(path, np.uint8, "r", shape=(self.num_entities, bytes_per_row))

    @cached_property
    def targets(self) -> np.ndarray:
        """The true values, as [sequences, targets]."""
        return np.load(checked(self.path / "targets.npy"), mmap_mode="r")

    def codes(self, rows: np.ndarray) -> np.ndarray:
        """Return the [rows, length] codes of these sequences."""
        return unpack(np.asarray(self._packed[rows]), self.facts["length"])

    def rows(self, split: str) -> np.ndarray:
        """Return the numbers of the sequences in a split."""
        if split not in self.facts["splits"]:
            raise InputError(f"There are no {split!r} sequences, only {' and '.join(map(repr, self.facts['splits']))}.")
        return np.flatnonzero(np.load(checked(self.path / "splits.npy")) == SPLITS.index(split))

    def some_rows(self, split: str, most: int) -> np.ndarray:
        """Return up to `most` of a split's rows, always the same. They are random, as a file's labels may alternate."""
        rows = self.rows(split) if split in self.facts["splits"] else np.zeros(0, int)
        return np.sort(np.random.default_rng(0).permutation(rows)[:most])
