"""From a file, compressed or not and in any usual encoding, to blocks of whole UTF-8 lines."""

import bz2
import codecs
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np

from workbench.errors import InputError
from workbench.units import MB

BLOCK_BYTES = 4 * MB
LONGEST_LINE = MB
MOST_EXPANSION = 200  # compressed input may grow by this factor, once it is past FREE_EXPANSION
FREE_EXPANSION = 32 * MB
UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
OTHER_FORMATS = {
    b"\x89HDF": "an HDF5 file. For PyTorch-BigGraph's folders, use wb.read_pbg",
    b"\xd0\xcf\x11\xe0": "an old Excel file. Save it as .xlsx or CSV",
    b"%PDF": "a PDF document. Give a table of text",
    b"\x93NUMPY": "a NumPy file. Load it, and give pandas.DataFrame(array)",
    b"<?xml": "an XML file. For GraphML, give the graph that networkx.read_graphml returns",
    b'{"': "a JSON file. Load it with pandas, and give the DataFrame",
    b'[{"': "a JSON file. Load it with pandas, and give the DataFrame",
}


class TextStream:
    """Lines end in "\\n" whatever the file used. `position` counts the file's own bytes read so far."""

    def __init__(self, path: Path, label: str, encoding: str | None, *, may_be_json: bool = False) -> None:
        self._may_be_json = may_be_json
        self.path, self.label, self.encoding = path, label, encoding
        self.position = 0
        self.guessed_western = False
        self._seen_utf8 = False

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """Each block, with the number of its first line."""
        line, rest = 1, b""
        for piece in self._recoded():
            text, held = rest + piece, b""
            if b"\r" in text:
                if text.endswith(b"\r"):  # perhaps half of a CRLF
                    text, held = text[:-1], b"\r"
                text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            self._check_line_lengths(text, line)
            cut = text.rfind(b"\n") + 1
            rest = text[cut:] + held
            if cut:
                yield line, self._as_utf8(text[:cut], line)
                line += count_lines(text)
        if rest := rest.rstrip(b"\r\x1a"):
            yield line, self._as_utf8(rest + b"\n", line)

    def _check_line_lengths(self, text: bytes, line: int) -> None:
        start = 0
        while len(text) - start > LONGEST_LINE:
            end = text.rfind(b"\n", start, start + LONGEST_LINE + 1)
            if end < 0:
                raise InputError(
                    f"{self.label}, line {line + text.count(10, 0, start)} is longer than the limit of 1 MB. "
                    "Give a table with one row on each line."
                )
            start = end + 1

    def _recoded(self) -> Iterator[bytes]:
        decoder = None
        for index, piece in enumerate(self._unpacked()):
            if index == 0:
                self._refuse_other_formats(piece)
                self.encoding = self.encoding or _wide_encoding(piece)
                decoder = self.encoding and codecs.getincrementaldecoder(self.encoding)()
            try:
                text = decoder.decode(piece, not piece).encode() if decoder else piece
            except UnicodeError as error:
                raise InputError(
                    f"{self.label} is not valid {self.encoding} text ({error}). Pass its true encoding=."
                ) from None
            yield text.removeprefix(codecs.BOM_UTF8) if index == 0 else text

    def _refuse_other_formats(self, start: bytes) -> None:
        for magic, what in OTHER_FORMATS.items():
            if start.startswith(magic) and not (self._may_be_json and magic == b'{"'):
                raise InputError(f"{self.label} is {what}.")

    def _as_utf8(self, block: bytes, line: int) -> bytes:
        if (nul := block.find(b"\0")) >= 0:
            raise InputError(
                f"{self.label}, line {line + block.count(10, 0, nul)} holds a zero byte, so this is not a text "
                "file, or it is damaged. Give TSV, CSV, Parquet or xlsx."
            )
        if block.isascii():
            return block
        try:
            block.decode()
        except UnicodeDecodeError as error:
            # Western European text has its accents one or two at a time; other scripts come in runs.
            is_mixed = self._seen_utf8 or re.search(rb"[\xc2-\xc5][\x80-\xbf]", block)
            if not is_mixed and not re.search(rb"[\x80-\xff]{3}|[\x81\x8d\x8f\x90\x9d]", block):
                self.guessed_western = True
                return block.decode("cp1252").encode()
            raise InputError(
                f"{self.label}, line {line + block.count(10, 0, error.start)} is not UTF-8 text. Save the file "
                'as UTF-8, or name its encoding, as in encoding="cp1251" or encoding="shift_jis".'
            ) from None
        self._seen_utf8 = True
        return block

    def _unpacked(self) -> Iterator[bytes]:
        """The file's content in pieces, of which the last is empty."""
        try:
            with ExitStack() as stack:
                raw = stack.enter_context(self.path.open("rb"))
                content, total = stack.enter_context(self._open_content(raw)), 0
                while piece := content.read(BLOCK_BYTES):
                    total, self.position = total + len(piece), raw.tell()
                    check_expansion(self.label, self.position, total)
                    yield piece
                yield b""
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{self.label} cannot be read to its end ({error}). It may be cut short: copy or download it again."
            ) from None

    def _open_content(self, raw: IO[bytes]) -> IO[bytes]:
        start = raw.read(10)
        raw.seek(0)
        for magic, unpack in UNPACKERS.items():
            if start.startswith(magic) and (magic != b"BZh" or start[4:7] in (b"1AY", b"\x17rE")):
                return unpack(raw)
        if not start.startswith(b"PK\x03\x04"):
            return raw
        archive = zipfile.ZipFile(raw)
        members = [m for m in archive.infolist() if not m.is_dir() and not re.search(r"(^|/)(\.|__MACOSX)", m.filename)]
        if len(members) != 1 or members[0].flag_bits & 1:
            names = ", ".join(member.filename for member in members[:6])
            raise InputError(
                f"{self.label} must hold one file, with no password, and it holds {names or 'none'}. "
                "Unpack it, and give the files that you mean."
            )
        return archive.open(members[0])


def count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == 10))  # several times as fast as bytes.count


def check_expansion(label: str, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_EXPANSION, MOST_EXPANSION * packed):
        raise InputError(
            f"{label} unpacks to more than {MOST_EXPANSION} times its size, which is the limit. "
            "If that is as it should be, unpack it yourself and give the plain text."
        )


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[0:2000:2], start[1:2000:2]
    for high, low, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if high.count(0) > len(high) / 2 and not low.count(0):
            return encoding
    return None
