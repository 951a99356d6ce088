"""The files of word2vec, fastText and GloVe: a word and its numbers, with no quoting and no comments.

word2vec's start with the number of words and of dimensions. In its binary form, each word is followed by a space, its
float32 numbers and perhaps a newline.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.families.vectors.worker.columns import NUMBER, is_header, is_numeric
from workbench.families.vectors.worker.source import Rows, Source
from workbench.io.questions import Offer, Question
from workbench.io.worker.decompression import unpacked
from workbench.io.worker.streams import BLOCK_BYTES, TextStream
from workbench.units import counted

SIZES = re.compile(rb"[ \t]*(\d{1,12})[ \t]+([1-9]\d{0,8})[ \t]*\r?\n")
LINES_SEEN, LONGEST_WORD = 200, 2**16
CUT_SHORT = "If it is cut short, copy or download it again; if you took rows out, correct its first line."


def is_binary(start: bytes) -> bool:
    if not (sizes := SIZES.match(start)):
        return False
    rest = start[sizes.end() :]
    has_text_row = re.match(rb"\s*[^\r\n]* [-+.\deE]+[ \t]*(\r|\n|$)", rest)
    return bool(re.search(rb"[\0-\x08]", rest) or not (has_text_row or rest.isascii()))


def read_binary(path: Path, label: str, encoding: str | None) -> Source:
    return Source(label, "word2vec's binary form", _binary_blocks(path, label, encoding), "word", "name")


def _binary_blocks(path: Path, label: str, encoding: str | None) -> Iterator[Rows]:
    held, done, count, size = b"", 0, 0, 0
    for piece, _ in unpacked(path, label, BLOCK_BYTES):
        held, at = held + piece, 0
        if not size and (sizes := SIZES.match(held)):
            count, size, at = int(sizes[1]), 4 * int(sizes[2]), sizes.end()
        words, numbers = [], []
        while (space := held.find(b" ", at, at + LONGEST_WORD)) >= 0 and space + size < len(held):
            words.append(held[at:space].lstrip(b"\n"))
            numbers.append(held[space + 1 : (at := space + 1 + size)])
        if space < 0 and len(held) - at > LONGEST_WORD:
            break
        held, places = held[at:], range(done + 1, (done := done + len(words)) + 1)
        if words:
            names = pa.array([_decoded(word, label, n, encoding) for word, n in zip(words, places, strict=True)])
            values = np.frombuffer(b"".join(numbers), "<f4").reshape(len(words), -1)
            yield Rows(values, places, done / max(1, count), {"name": names})
    if done != count or held.strip():
        more = " and a part of another" * bool(held.strip())
        raise InputError(f"{label} declares {counted(count, 'vector')}, and has {done:,}{more}. {CUT_SHORT}")


def _decoded(word: bytes, label: str, place: int, encoding: str | None) -> str:
    if b"\0" in word:
        raise InputError(f"{label}, word {place:,} is not text, so the file is damaged or its first line is wrong.")
    try:
        return word.decode(encoding or "utf-8")
    except UnicodeError:
        problem = f"{label}, word {place:,} is not {encoding or 'UTF-8'} text. Pass the file's own encoding=."
        offer = Offer(f"to read it as {word[:40].decode('latin-1')!r}", {"encoding": "latin-1"})
        raise Question(problem, [offer]) from None


def read_text(path: Path, label: str, encoding: str | None) -> Source | None:
    """None if the file is some other table."""
    stream = TextStream(path, label, encoding)
    blocks = stream.blocks()
    text = next(blocks, (1, b""))[1]
    line = 1 + text.count(b"\n", 0, len(text) - len(text := text.lstrip(b"\n")))
    rows = [[cell.decode() for cell in own.split()] for own in text.split(b"\n", LINES_SEEN)[:-1] if own.strip()]
    # Two whole numbers above rows of two numbers are one more of those rows.
    if (sizes := SIZES.match(text)) and (sizes[2] == b"1" or any(len(row) != 2 for row in rows) or not rows[1:]):
        count, dim, text, line = int(sizes[1]), int(sizes[2]), text[sizes.end() :], line + 1
    elif dim := _glove_width(text, rows):
        count = None
    else:
        return None
    parsed = _text_blocks(stream, chain([(line, text)], blocks), count, dim)
    form = "GloVe's text form" if count is None else "word2vec's text form"
    return Source(label, form, parsed, "line", "name", warnings=stream.warnings)


def _glove_width(text: bytes, rows: list[list[str]]) -> int:
    """How many numbers follow a word, or 0 if these are not words and numbers between spaces."""
    widths = Counter(len(list(takewhile(is_numeric, reversed(row[1:])))) for row in rows)
    if not rows or not re.match(rb"[^\n]*[^\s,;] +[^\s,;]+[ \t]*\n", text) or not is_numeric(rows[0][-1]):
        return 0
    is_quoted = all(row[0].startswith('"') and row[0] != '"' for row in rows)
    is_table = is_quoted or all(is_numeric(row[0]) for row in rows) or text.partition(b"\n")[0].count(b"\t") > 1
    width = widths.most_common(1)[0][0]
    has_title = len(rows[0]) <= width and not all(map(is_numeric, rows[0][1:]))
    has_header = is_header(rows[0], [row for row in rows[1:] if len(row) == len(rows[0])])
    return 0 if is_table or has_title or has_header or width < 2 else width


def _text_blocks(
    stream: TextStream, blocks: Iterator[tuple[int, bytes]], count: int | None, dim: int
) -> Iterator[Rows]:
    done, size = 0, stream.path.stat().st_size
    for first, text in blocks:
        lines = pc.ascii_trim_whitespace(pa.array(text.split(b"\n"), pa.binary()).cast(pa.string()))
        filled = np.flatnonzero(pc.binary_length(lines).to_numpy())
        if len(filled):
            names, values = _parse(stream.label, lines.take(filled), first + filled, dim)
            done += len(filled)
            yield Rows(values, first + filled, stream.position / size, {"name": names})
    if count is not None and done != count:
        raise InputError(f"{stream.label} declares {counted(count, 'vector')}, and has {done:,}. {CUT_SHORT}")


def _parse(label: str, lines: pa.Array, places: np.ndarray, dim: int) -> tuple[pa.Array, np.ndarray]:
    """A name may have spaces in it, as some of GloVe's do, unless it would then end in a number."""
    fields = pc.ascii_split_whitespace(lines)
    if len(uneven := np.flatnonzero(pc.list_value_length(fields).to_numpy() != dim + 1)):
        names = pc.list_element(fields, 0).to_pylist()
        for row in uneven.tolist():
            cells = fields[row].as_py()
            if len(cells) <= dim or is_numeric(cells[-dim - 1]) or sum(map(is_numeric, cells[1:-dim])) > 1:
                raise InputError(
                    f"{label}, line {places[row]:,} has {counted(len(cells) - 1, 'value')} after {cells[0][:40]!r}, "
                    f"where {dim} are expected. Mend or remove the line."
                )
            names[row] = " ".join(cells[:-dim])
        words = pa.array(names, pa.string())
    else:
        words = pc.list_element(fields, 0)
    numbers = fields.values.take((fields.offsets.to_numpy()[1:, None] + np.arange(-dim, 0)).ravel())
    try:
        return words, numbers.cast(pa.float32()).to_numpy().reshape(-1, dim)
    except pa.ArrowInvalid:
        is_plain = pc.and_not(pc.match_substring_regex(numbers, f"^({NUMBER})$"), pc.match_substring(numbers, ","))
        wrong = max(0, pc.index(is_plain, False).as_py())
        raise InputError(
            f"{label}, line {places[wrong // dim]:,}: {numbers[wrong].as_py()[:40]!r} is not a plain number with a "
            "decimal point. Mend or remove the line."
        ) from None
