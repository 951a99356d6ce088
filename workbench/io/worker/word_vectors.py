"""The files of word2vec, fastText and GloVe: a word and then its numbers, with no quoting and no comments.

Those of word2vec and fastText start with the numbers of words and of dimensions. In the binary form, each word is
followed by a space, its float32 numbers and perhaps a newline.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.io.questions import Offer, Question
from workbench.io.source import Source
from workbench.io.worker.decoding import LONGEST_LINE, NARROW_ENCODINGS, TextStream
from workbench.io.worker.decompression import content_pieces
from workbench.io.worker.header import FirstRow
from workbench.io.worker.number_lists import FLOAT, as_floats
from workbench.io.worker.table import Expected, Row
from workbench.io.worker.vector_blocks import VectorBlock, VectorStream
from workbench.units import counted

SIZES = re.compile(rb"[ \t]*(\d{1,12})[ \t]+([1-9]\d{0,8})[ \t]*\r?\n")
LINES_SEEN = 200
PIECE_BYTES = 2**21  # once split, a piece takes many times this
LOOK_BYTES = 2**16
LONGEST_WORD = 2**16
CUT_WORDS = "workbench.cut_words"  # the name of our handler of decoding errors
TRUNCATED = "If it is truncated, copy or download it again; if you took rows out, correct its first line."

is_float = re.compile(FLOAT).fullmatch


def _replace_cut_character(error: UnicodeError) -> tuple[str, int]:
    """Give U+FFFD for half a character at the end of a word, where word2vec's tool cut it to its longest length.

    In Western text, a last letter such as "é" looks the same. So the word must be long, or UTF-8 must be near it.
    """
    if isinstance(error, UnicodeDecodeError) and error.object[error.end : error.end + 1] == b" ":
        before = error.object[max(0, error.start - 50) : error.start]
        near = error.object[max(0, error.start - LOOK_BYTES) : error.end + LOOK_BYTES].decode(errors="replace")
        num_foreign = len(near) - len(near.encode("ascii", "ignore"))
        if re.fullmatch(rb"\S{50}", before) or num_foreign > 2 * near.count("\ufffd"):
            return "\ufffd", error.end
    raise error


codecs.register_error(CUT_WORDS, _replace_cut_character)


def open_word_vectors(source: Source) -> VectorStream | None:
    """Return the file's vectors, or None if it is in none of these formats."""
    label = source["label"]
    if _is_binary(next(content_pieces(source, 4 * LOOK_BYTES), b"")):
        return VectorStream(label, "word2vec's binary form", _binary_blocks(source), "word", "name", is_vocabulary=True)
    stream = TextStream(source, piece_bytes=PIECE_BYTES, errors=CUT_WORDS)
    blocks = stream.blocks()
    padded = next(blocks, (1, b""))[1]
    text = padded.lstrip(b"\n")
    line = 1 + len(padded) - len(text)
    lines = [line for line in text.split(b"\n", LINES_SEEN)[:-1] if line.strip()]
    rows = [[field.decode() for field in line.split()] for line in lines]
    sizes = SIZES.match(text)
    has_two_columns = len(rows) > 1 and all(len(row) == 2 for row in rows)
    if sizes and (sizes[2] == b"1" or not has_two_columns):
        form, count, dim = "word2vec's text form", int(sizes[1]), int(sizes[2])
        text, line = text[sizes.end() :], line + 1
    else:
        form, count, dim = "GloVe's text form", None, _glove_dim(lines[0], rows) if rows else 0
    if not dim:
        return None
    parsed = _text_blocks(stream, chain([(line, text)], blocks), count, dim)
    return VectorStream(label, stream.reading(form), parsed, "line", "name", is_vocabulary=True)


def _is_binary(start: bytes) -> bool:
    sizes = SIZES.match(start)
    if not sizes:
        return False
    rest = start[sizes.end() :]
    starts_with_text_row = re.match(rb"\s*[^\r\n]* [-+.\deE]+[ \t]*(\r|\n|$)", rest)
    return bool(re.search(rb"[\0-\x08]", rest) or not (starts_with_text_row or rest.isascii()))


def _binary_blocks(source: Source) -> Iterator[VectorBlock]:
    count = dim = num_read = 0
    rest = b""  # what the last piece had of a word and its vector
    for piece in content_pieces(source, PIECE_BYTES):
        content, start = rest + piece, 0
        if not dim and (sizes := SIZES.match(content)):
            count, dim, start = int(sizes[1]), int(sizes[2]), sizes.end()
        words, vectors = [], []
        while 0 <= (space := content.find(b" ", start, start + LONGEST_WORD)) < len(content) - 4 * dim:
            words.append(content[start:space].lstrip(b"\n"))
            start = space + 1 + 4 * dim
            vectors.append(content[space + 1 : start])
        rest = content[start:]
        if words:
            names = _decoded(source, words, num_read + 1)
            places = range(num_read + 1, num_read + 1 + len(words))
            num_read += len(words)
            values = np.frombuffer(b"".join(vectors), "<f4").reshape(len(words), dim)
            yield VectorBlock(values, places, num_read / max(1, count), {"name": pa.array(names)})
        if len(rest) > LONGEST_LINE:
            break
    if num_read != count or rest.strip():
        found = f"{num_read:,} and a part of another" if rest.strip() else f"{num_read:,}"
        raise InputError(f"{source['label']} declares {counted(count, 'vector')}, and has {found}. {TRUNCATED}")


def _decoded(source: Source, words: list[bytes], first_place: int) -> list[str]:
    """Return the words of a binary file as text. Raise a Question if they are in another encoding."""
    joined = b" ".join(words) + b" "
    encoding = source["options"].get("encoding", "utf-8")
    if b"\0" in joined:
        place = first_place + joined.count(b" ", 0, joined.index(b"\0"))
        raise InputError(
            f"{source['label']}, word {place:,} is not text, so the file is damaged or its first line is wrong."
        )
    try:
        return joined.decode(encoding, CUT_WORDS).split(" ")[:-1]
    except UnicodeDecodeError as error:
        index = joined.count(b" ", 0, error.start)
    offers: dict[str, Offer] = {}
    for other in [*NARROW_ENCODINGS, "latin-1"]:
        with suppress(UnicodeError):
            word = joined.decode(other).split(" ")[index]
            offers.setdefault(word, Offer(f"if it should read {word[:40]!r}", {"encoding": other}))
    problem = f"{source['label']}, word {first_place + index:,} is not {encoding} text. Pass the file's own encoding=."
    raise Question(problem, list(offers.values()))


def _glove_dim(first_line: bytes, rows: list[Row]) -> int:
    """Return how many numbers follow each word, or 0 if these are not words and numbers with spaces between."""
    counts = [len(list(takewhile(is_float, reversed(row[1:])))) for row in rows]
    dim = Counter(counts).most_common(1)[0][0]
    first, *others = rows
    has_spaces = re.search(rb"[^\s,;] +[^\s,;]+\s*$", first_line[-200:]) and first_line.count(b"\t") <= 1
    starts_with_title = not counts[0] or (len(first) <= dim and counts[0] < len(first) - 1)
    if dim < 2 or not has_spaces or starts_with_title:
        return 0
    are_quoted = all(row[0].startswith('"') and row[0] != '"' for row in rows)
    has_header = FirstRow(first, [row for row in others if len(row) == len(first)], Expected()).is_header()
    return 0 if are_quoted or has_header or all(is_float(row[0]) for row in rows) else dim


def _text_blocks(
    stream: TextStream, blocks: Iterator[tuple[int, bytes]], count: int | None, dim: int
) -> Iterator[VectorBlock]:
    num_read = 0
    for first_line, text in blocks:
        lines = pc.ascii_trim_whitespace(pa.array(text.split(b"\n"), pa.binary()).cast(pa.string()))
        filled = np.flatnonzero(pc.binary_length(lines).to_numpy())
        if len(filled):
            num_read += len(filled)
            yield _parse_lines(stream, lines.take(filled), first_line + filled, dim)
    if count is not None and num_read != count:
        raise InputError(f"{stream.label} declares {counted(count, 'vector')}, and has {num_read:,}. {TRUNCATED}")


def _parse_lines(stream: TextStream, lines: pa.Array, places: np.ndarray, dim: int) -> VectorBlock:
    """A name may have spaces in it, as some of GloVe's do, unless it would then end in a number."""
    fields = pc.ascii_split_whitespace(lines)
    names = pc.list_element(fields, 0).to_pylist()
    for row in np.flatnonzero(pc.list_value_length(fields).to_numpy() != dim + 1).tolist():
        cells = fields[row].as_py()
        words = cells[:-dim]
        if not words or is_float(words[-1]) or sum(bool(is_float(word)) for word in words[1:]) > 1:
            raise InputError(
                f"{stream.label}, line {places[row]:,} has {counted(len(cells) - 1, 'value')} after "
                f"{cells[0][:40]!r}, where {dim} are expected. Fix or remove the line."
            )
        names[row] = " ".join(words)
    line_ends = fields.offsets.to_numpy()[1:, None]
    numbers = fields.values.take((line_ends + np.arange(-dim, 0)).ravel())
    values = as_floats(numbers, dim, lambda row: f"{stream.label}, line {places[row]:,}")
    return VectorBlock(values, places, stream.share_read(), {"name": pa.array(names)})
