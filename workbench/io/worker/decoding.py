"""From a file, compressed or not and in any usual encoding, to UTF-8 in which "\\n" ends each line.

Text is UTF-8 until a byte says otherwise. Then UTF-16, UTF-32 and Western European text are read as they are, and
any other encoding is a question.
"""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from workbench.errors import InputError
from workbench.io.questions import Offer, Question, option_offer
from workbench.io.source import Source
from workbench.io.worker.decompression import unpacked
from workbench.units import MB, show_bytes

BLOCK_BYTES = 4 * MB
LONGEST_LINE = MB
WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
NARROW_ENCODINGS = ["cp1252", "cp1250", "cp1251", "shift_jis", "gbk", "euc_kr", "mac_roman", "cp1254", "cp1253"]
# Nearly any bytes are valid cp1252. But in Western text, the accents of each word are those of one language.
WESTERN_ALPHABETS = {
    "French and Dutch": "àâæçéèêëîïôœùûüÿ",
    "German": "äöüßéè",
    "Spanish": "áéíóúñü",
    "Portuguese": "ãõáâàçéêíóôúü",
    "Italian and Catalan": "àèéìíòóùúïüç",
    "Scandinavian": "åäæøöéü",
    "Icelandic": "áðéíóúýþæö",
    "Finnish and Estonian": "äöõüšž",
}
_FOREIGN_FIELD = re.compile(rb'[^\t\r\n,;"]{0,20}[\x80-\xff][^\t\r\n,;"]{0,30}')
_NOT_WESTERN = re.compile(  # as other encodings look in cp1252
    r"[A-Za-z][¡-¥§¨¯±³¶¹¼-¿‡‰ŸŽì][a-z]|[a-z][ŸŽ]"  # inside a word: Central European, or Mac
    r"|[¡-ÿ]{4}"  # another script
    r"|[ÂÃÅÎÐ][¡-¿]"  # some UTF-8 among the rest
)


class TextStream:
    """The text of a source, to be read once. `encoding` is None for UTF-8, and is final when all has been read."""

    def __init__(
        self, source: Source, longest_line: int = LONGEST_LINE, piece_bytes: int | None = None, errors: str = "strict"
    ) -> None:
        self.label, self.encoding = source["label"], source["options"].get("encoding")
        self._errors = errors  # as for `bytes.decode`
        self._source, self._longest_line, self._piece_bytes = source, longest_line, piece_bytes or BLOCK_BYTES
        self._bytes_read = 0  # of the file as it is stored
        self._line = 1  # on which the next piece starts

    def share_read(self) -> float:
        return self._bytes_read / max(1, Path(self._source["path"]).stat().st_size)

    def reading(self, form: str) -> str:
        """Add the encoding to the words for how a file was read."""
        return f"{form}, in {self.encoding}" if self.encoding else form

    def fault(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.label}, line {line:,}: {problem}")

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """Yield blocks of whole lines, each after the number of its first line."""
        line, rest = 1, b""
        for piece in self.pieces():
            text = rest + piece
            self._check_line_lengths(text, line)
            end = text.rfind(b"\n") + 1
            rest = text[end:]
            if end:
                yield line, text[:end]
                line = self._line
        rest = rest.rstrip(b"\x1a")  # the mark with which DOS ends a file
        if rest:
            yield line, rest + b"\n"

    def pieces(self) -> Iterator[bytes]:
        """Yield the text in pieces of whole characters, with no limit on the length of a line."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        decoder = codecs.getincrementaldecoder(self.encoding or "utf-8")(self._errors)
        is_ascii_so_far = True
        for index, (piece, bytes_read) in enumerate(chain(unpacked(self._source, self._piece_bytes), [(b"", 0)])):
            self._bytes_read = bytes_read or self._bytes_read
            if index == 0 and not self.encoding and b"\0" in piece:
                self.encoding = self._wide_encoding(piece)
                decoder = codecs.getincrementaldecoder(self.encoding)(self._errors)
            is_plain = not self.encoding and piece.isascii() and b"\r" not in piece  # as most large files are
            if not is_plain or decoder.getstate()[0] or newlines.getstate()[1]:
                try:
                    text = decoder.decode(piece, final=not piece)
                except UnicodeError as error:
                    if self.encoding or not is_ascii_so_far:
                        raise self._undecodable(error) from None
                    piece = decoder.getstate()[0] + piece
                    self.encoding = self._narrow_encoding(piece, error)
                    decoder = codecs.getincrementaldecoder(self.encoding)(self._errors)
                    text = decoder.decode(piece)
                is_ascii_so_far &= text.isascii()
                piece = newlines.decode(text.removeprefix("\ufeff") if index == 0 else text, final=not piece).encode()
            if b"\0" in piece:
                raise self._not_text(piece)
            self._line += count_lines(piece)
            if piece:
                yield piece

    def _check_line_lengths(self, text: bytes, line: int) -> None:
        start = 0
        while len(text) - start > self._longest_line:
            end = text.rfind(b"\n", start, start + self._longest_line + 1)
            if end < 0:
                raise InputError(
                    f"{self.label}, line {line + count_lines(text[:start]):,} is longer than the limit of "
                    f"{show_bytes(self._longest_line)}. Check that the file has its line breaks."
                )
            start = end + 1

    def _wide_encoding(self, piece: bytes) -> str:
        """Return the kind of UTF-16 or UTF-32 that explains the zero bytes."""
        possible = _possible_encodings(piece, WIDE_ENCODINGS, most_chaos=0.2)
        if not possible:
            raise self._not_text(piece)
        return possible[0]

    def _narrow_encoding(self, piece: bytes, error: UnicodeError) -> str:
        """Return cp1252 if this piece, which is not UTF-8, is Western text. Otherwise raise a Question."""
        if b"\0" in piece:
            raise self._not_text(piece)
        as_utf8 = piece.decode(errors="ignore")
        num_bad_bytes = len(piece) - len(as_utf8.encode())
        num_good_characters = len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))
        if num_good_characters >= num_bad_bytes:  # so it is UTF-8, with a fault
            raise self._undecodable(error)
        if _is_western(piece.decode("cp1252", "replace")):
            return "cp1252"
        whole_lines = piece[: piece.rfind(b"\n") + 1] if len(piece) >= self._piece_bytes else piece
        fields = list(dict.fromkeys(_FOREIGN_FIELD.findall(whole_lines)))
        offers: dict[str, Offer] = {}
        for encoding in _possible_encodings(whole_lines, NARROW_ENCODINGS, most_chaos=10):
            shown = ", ".join(repr(field.decode(encoding, "ignore")) for field in fields[:3])
            offers.setdefault(shown, option_offer(self._source, f"if it should read {shown}", encoding=encoding))
        raise Question(str(self._undecodable(error)), list(offers.values()))

    def _undecodable(self, error: UnicodeError) -> InputError:
        encoding = self.encoding or "utf-8"
        before = error.object[: error.start].decode(encoding, "ignore") if isinstance(error, UnicodeDecodeError) else ""
        line = self._line + (before.count("\n") or before.count("\r"))
        return InputError(
            f"{self.label}, line {line:,} is not {encoding.replace('utf', 'UTF')} text. "
            "Fix that line, or pass the file's own encoding=."
        )

    def _not_text(self, piece: bytes) -> InputError:
        line = self._line + count_lines(piece.partition(b"\0")[0])
        return InputError(
            f"{self.label}, line {line:,} holds a zero byte, so this is not a text file, or it is damaged. "
            "Check that it is the right file, or copy it again."
        )


def count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))  # several times as fast as bytes.count


def _possible_encodings(content: bytes, among: list[str], most_chaos: float) -> list[str]:
    """Return the encodings in which the content is valid, with the likeliest first."""
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=among, threshold=most_chaos, preemptive_behaviour=False)
    chaos = {name: match.chaos for match in matches for name in match.could_be_from_charset}
    return [codecs.lookup(name).name for name in sorted(filter(chaos.__contains__, among), key=chaos.__getitem__)]


def _is_western(text: str) -> bool:
    """Return whether this text, decoded as cp1252, is spelt as Western European languages are."""
    if "\ufffd" in text or _NOT_WESTERN.search(text):
        return False
    words = {word.lower() for word in re.findall(r"[^\W\d_]+", text) if not word.isascii()}
    alphabets = WESTERN_ALPHABETS.values()
    accents = {frozenset(word).intersection("".join(alphabets)) for word in words}
    return all(any(letters.issubset(alphabet) for alphabet in alphabets) for letters in accents)
