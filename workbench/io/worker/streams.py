"""From a file, compressed or not and in any usual encoding, to blocks of whole UTF-8 lines."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from workbench.errors import InputError
from workbench.io.questions import Offer, Question, question
from workbench.io.worker.decompression import is_packed, unpacked
from workbench.units import MB, show_bytes

__all__ = ["BLOCK_BYTES", "LONGEST_LINE", "PiecesAsFile", "TextStream", "count_lines", "first_lines", "is_packed"]

BLOCK_BYTES = 4 * MB
LOOK_BYTES = 2**16
LONGEST_LINE = MB
WESTERN = "cp1252"
WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
OFFERED = (WESTERN, "cp1250", "cp1251", "shift_jis", "gbk", "euc_kr", "mac_roman", "cp1254", "cp1253")
OTHER_FORMATS = {
    b"\x89HDF": "an HDF5 file. For PyTorch-BigGraph's folders, use wb.read_pbg",
    b"\xd0\xcf\x11\xe0": "an old Excel file. Save it as .xlsx or CSV",
    b"%PDF": "a PDF document. Give a table of text",
    b"\x93NUMPY": "a NumPy file. Load it, and give pandas.DataFrame(array)",
    b"<?xml": "an XML file. Load it with pandas.read_xml, and give the DataFrame",
    b'{"': "a JSON file. Load it with pandas, and give the DataFrame",
    b'[{"': "a JSON file. Load it with pandas, and give the DataFrame",
}


class TextStream:
    """Lines end in "\\n" whatever the file used. `position` counts the file's own bytes read so far."""

    def __init__(
        self,
        path: Path,
        label: str,
        encoding: str | None,
        *,
        may_be_json: bool = False,
        may_be_xml: bool = False,
        longest_line: int = LONGEST_LINE,
        piece_bytes: int | None = None,
    ) -> None:
        self.path, self.label, self.encoding = path, label, encoding
        self.position = 0
        self._allowed, self._longest_line = [b'{"'] * may_be_json + [b"<?xml"] * may_be_xml, longest_line
        self._warnings: list[str] = []
        self._line = 1  # on which the next piece starts
        self._piece_bytes = piece_bytes or BLOCK_BYTES

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """Each block, with the number of its first line."""
        line, rest = 1, b""
        for piece in self.pieces():
            self._check_line_lengths(text := rest + piece, line)
            cut = text.rfind(b"\n") + 1
            rest = text[cut:]
            if cut:
                yield line, text[:cut]
                line = self._line
        if rest := rest.rstrip(b"\x1a"):
            yield line, rest + b"\n"

    def pieces(self) -> Iterator[bytes]:
        """The text cut anywhere, with no limit on a line."""
        held = b""
        for piece in self._recoded():
            text, held = held + piece, b""
            if b"\r" in text:
                if piece.endswith(b"\r"):  # perhaps half of a CRLF
                    text, held = text[:-1], b"\r"
                text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if (nul := text.find(b"\0")) >= 0:
                raise InputError(
                    f"{self.label}, line {self._line + text.count(10, 0, nul)} holds a zero byte, so this is not a "
                    "text file, or it is damaged. Check that it is the right file, or copy it again."
                )
            self._line += count_lines(text)
            if text:
                yield text

    def warnings(self) -> list[str]:
        """On the encoding, if it was guessed. Known once the stream has been read."""
        return self._warnings

    def _check_line_lengths(self, text: bytes, line: int) -> None:
        start = 0
        while len(text) - start > self._longest_line:
            end = text.rfind(b"\n", start, start + self._longest_line + 1)
            if end < 0:
                raise InputError(
                    f"{self.label}, line {line + text.count(10, 0, start)} is longer than the limit of "
                    f"{show_bytes(self._longest_line)}. Check that the file has its line breaks."
                )
            start = end + 1

    def _recoded(self) -> Iterator[bytes]:
        decoder, is_given = None, bool(self.encoding)
        content = chain(unpacked(self.path, self.label, self._piece_bytes), [(b"", self.path.stat().st_size)])
        for index, (piece, self.position) in enumerate(content):
            if index == 0:
                self._refuse_other_formats(piece := piece.removeprefix(codecs.BOM_UTF8))
            if not decoder and (is_given or not piece.isascii() or b"\0" in piece):
                if not is_given and not _is_utf8(piece, is_last=len(piece) < self._piece_bytes - 3):
                    self._guess_encoding(piece)
                decoder = codecs.getincrementaldecoder(self.encoding or "utf-8")()
            try:
                text = decoder.decode(piece, not piece).encode() if decoder else piece
            except UnicodeError as error:
                raise self._undecodable(piece, getattr(error, "start", 0), may_ask=not is_given) from None
            yield text.removeprefix(codecs.BOM_UTF8) if index == 0 else text

    def _guess_encoding(self, piece: bytes) -> None:
        """Left to choose among all encodings, the library takes short Western or UTF-8 files for others."""
        from charset_normalizer import from_bytes

        best = from_bytes(piece, cp_isolation=WIDE if b"\0" in piece else [WESTERN], preemptive_behaviour=False).best()
        self.encoding = codecs.lookup(best.encoding).name if best else None
        if self.encoding == WESTERN:
            place, word = self._first_foreign(piece)
            in_utf8 = f", in which that is {word.decode()!r}" if _is_utf8(word, is_last=True) else ""
            problem = (
                f"{self.label} is not UTF-8 on line {place:,}, so it was read as Western European text, with names "
                f"such as {word.decode(WESTERN)!r}. If it should be UTF-8{in_utf8}, mend that line: "
                'encoding="utf-8" names any other.'
            )
            self._warnings.append(question(problem, [], _other_readings(piece, word)))

    def _undecodable(self, piece: bytes, start: int, may_ask: bool) -> InputError:
        if b"\0" in piece and self.encoding:
            return InputError(f"{self.label} is not valid {self.encoding} text. Pass its true encoding=, or none.")
        if b"\0" in piece:
            return InputError(f"{self.label} holds a zero byte, so it is not text. Check that it is the right file.")
        place, name = self._line + _line_ends(piece[:start]), (self.encoding or "utf-8").replace("utf", "UTF")
        problem = f"{self.label}, line {place:,} is not {name} text. Mend that line, or pass the file's own encoding=."
        is_first = may_ask and not self.encoding and piece[:start].isascii()
        return Question(problem, _other_readings(piece, self._first_foreign(piece)[1]) * is_first)

    def _first_foreign(self, piece: bytes) -> tuple[int, bytes]:
        """The line of the first byte that is not UTF-8, and the first field that is not ASCII."""
        is_bad = re.search("[\udc80-\udcff]", text := piece.decode(errors="surrogateescape"))
        field = re.search(rb'[^\t\r\n,;"]{0,20}[\x80-\xff][^\t\r\n,;"]{0,30}', piece)
        place = self._line + _line_ends(text[: is_bad.start() if is_bad else 0].encode())
        return place, field[0] if field else b""

    def _refuse_other_formats(self, start: bytes) -> None:
        for magic, what in OTHER_FORMATS.items():
            if start.startswith(magic) and magic not in self._allowed:
                raise InputError(f"{self.label} is {what}.")


def first_lines(path: Path, encoding: str | None) -> list[str]:
    """A quick look at a file, which finds none if it is not text. What is wrong with it comes out when it is read."""
    with suppress(InputError):
        pieces = TextStream(path, path.name, encoding, may_be_xml=True, piece_bytes=LOOK_BYTES).pieces()
        lines = next(pieces, b"").decode(errors="replace").split("\n")
        return lines[:-1] if lines[1:] and (not lines[-1] or any(pieces)) else lines
    return []


class PiecesAsFile:
    """For a library that wants a file. An error ends it and is kept, since a compiled parser may swallow it."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece = filter(None, pieces), io.BytesIO()
        self.error: InputError | None = None

    def read(self, size: int = -1) -> bytes:
        if text := self._piece.read(size):
            return text
        try:
            self._piece = io.BytesIO(next(self._pieces, b""))
        except InputError as error:
            self.error = error
        return self._piece.read(size)


def count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == 10))  # several times as fast as bytes.count


def _line_ends(text: bytes) -> int:
    return text.count(b"\n") or text.count(b"\r")


def _is_utf8(piece: bytes, is_last: bool) -> bool:
    with suppress(UnicodeError):
        return "\0" not in codecs.utf_8_decode(piece, "strict", is_last)[0]
    return False


def _other_readings(piece: bytes, word: bytes) -> list[Offer]:
    """The encodings in which the text is valid, one for each way in which the word then reads."""
    readings: dict[str, str] = {}
    for encoding in OFFERED:
        with suppress(UnicodeError):
            codecs.getincrementaldecoder(encoding)().decode(piece)
            readings.setdefault(word.decode(encoding, "ignore"), encoding)
    return [Offer(f"if it should read {text!r}", {"encoding": encoding}) for text, encoding in readings.items()]
