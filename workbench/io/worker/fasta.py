"""FASTA files: read in order by Biopython, or by position through pyfaidx. A line of bases may have any length."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.decoding import TextStream, count_lines
from workbench.io.worker.file_kinds import Kind, kind_of
from workbench.io.worker.lines import LONGEST_LINE
from workbench.store import home
from workbench.store.files import replacing, stamp_of
from workbench.units import show_bytes

LONGEST_SEQUENCE = 2**25  # of one that is read in order, and so is held whole
BLANKS = b" \t\n"
ONLY_ASCII = bytes(range(128)) + b"?" * 128  # for bytes.translate. pyfaidx takes each byte for a letter
COMMENT = re.compile(rb"(?m)^(?:[;#].*|--)$")  # grep -A puts a line of -- between records
PLAIN_START = re.compile(rb"(?:>[!-~][\t -~]*+(?:\r?\n[A-Za-z]*+)*+)++\r?")
OTHER_FORMATS = {
    rb"\Z": "empty, and holds no sequences",
    rb"\x43\x27\x41\x1a|\x1a\x41\x27\x43": "a 2bit file, not FASTA. Convert it with UCSC's twoBitToFa",
    rb"@.*\n[A-Za-z.]+\r?\n\+": "FASTQ, not FASTA. Convert it with seqtk seq -a",
    rb"LOCUS  |ID   \S": "a GenBank or EMBL record, not FASTA. Download the sequence as FASTA",
}


def is_fasta(source: Source) -> bool:
    """Return whether the source is FASTA. Raise an InputError if it is empty, or in another format of sequences."""
    if kind_of(source) is not Kind.TEXT:
        return False
    with Path(source["path"]).open("rb") as file:
        start = file.read(4)
    if not any(re.match(pattern, start) for pattern in OTHER_FORMATS):
        start = next((block.lstrip() for block in _blocks(source) if block.strip()), b"")
    for pattern, what in OTHER_FORMATS.items():
        if re.match(pattern, start):
            raise InputError(f"{source['label']} is {what}.")
    return start.startswith(b">")


def read_records(source: Source) -> Iterator[tuple[str, str]]:
    """Yield each record's header and bases."""
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    def line_blocks() -> Iterator[list[str]]:
        num_bases = 0  # since the last header
        for block in _blocks(source):
            _, mark, last_record = block.rpartition(b">")
            num_bases = (0 if mark else num_bases) + len(last_record) - count_lines(last_record)
            if num_bases > LONGEST_SEQUENCE:
                raise InputError(
                    f"{source['label']} has a sequence of more than {LONGEST_SEQUENCE:,} bases, which is the limit. "
                    'If it is a genome, give its peaks, as in targets={"name": "peaks.bed"}.'
                )
            yield block.decode(errors="replace").lstrip().split("\n")

    for header, bases in SimpleFastaParser(filter(None, chain.from_iterable(line_blocks()))):
        yield header.lstrip(), bases


def reading_of(source: Source, headers: list[str]) -> str:
    """Return the words for how the file was read. They name its encoding, if that decided any of its headers."""
    stream = TextStream(source)
    if not all(map(str.isascii, headers)):
        for _ in stream.pieces():  # the encoding is known once the text has been read
            pass
    return stream.reading("FASTA")


def open_indexed(source: Source) -> Any:
    """Return a pyfaidx.Fasta. Its index is kept in the cache, and so is a plain copy of the file if it needs one."""
    import pyfaidx

    path = Path(source["path"])
    copy = home.cached("bases", path, stamp_of(path), source["options"].get("encoding"))
    index, copy_index = copy.with_suffix(".own.fai"), copy.with_suffix(".copy.fai")
    if copy.exists() or not (index.exists() or _index_in_place(path, index)):
        if not (copy.exists() and copy_index.exists()):
            _write_plain_copy(source, copy, copy_index)
        path, index = copy, copy_index
    return pyfaidx.Fasta(str(path), indexname=str(index), as_raw=True, rebuild=False)


def _index_in_place(path: Path, index: Path) -> bool:
    """Index a file of plain text in lines of one length, and return whether it is one."""
    import pyfaidx

    with path.open("rb") as file:
        is_plain = PLAIN_START.fullmatch(file.read(2**16).removesuffix(b">"))
    if not is_plain or path.suffix.lower() in (".gz", ".bgz", ".bz2", ".zip"):  # pyfaidx goes by the suffix
        return False
    with suppress(pyfaidx.FastaIndexingError, ValueError), replacing(index) as partial:
        with pyfaidx.Faidx(str(path), indexname=str(partial)) as indexed:
            records = list(indexed.index.values())
        ends = [0, *(record.bend for record in records)]
        if any(record.offset - end > LONGEST_LINE for record, end in zip(records, ends, strict=False)):
            raise ValueError("A header is too long.")  # copying the file will name its line
    return index.exists()


def _write_plain_copy(source: Source, copy: Path, index: Path) -> None:
    """Write all the bases in a row, and an index that gives each record as one line of them."""
    starts: dict[str, int] = {}
    if not is_fasta(source):
        raise InputError(f"{source['label']} does not start with >, so it is not FASTA. Give the genome as FASTA.")
    with replacing(copy) as partial, partial.open("wb") as file:
        for block in _blocks(source):
            continued, *records = (b"\n" + block.lstrip()).split(b"\n>")
            file.write(continued.translate(ONLY_ASCII, BLANKS))
            for header, _, bases in (record.partition(b"\n") for record in records):
                name = next(iter(header.decode().split()), "")
                if not name or name in starts:
                    raise InputError(f"{source['label']}: each chromosome needs a name of its own. See >{name[:80]}.")
                starts[name] = file.tell()
                file.write(bases.translate(ONLY_ASCII, BLANKS))
        bounds = [*starts.values(), file.tell()]
    with replacing(index) as partial, partial.open("w", encoding="utf-8") as rows:
        for name, start, size in zip(starts, bounds, np.diff(bounds), strict=False):
            print(name, size, start, size + 1, size + 2, sep="\t", file=rows)  # a line's bases, and its bytes


def _blocks(source: Source) -> Iterator[bytes]:
    """Yield the text without its comments, in blocks that end with a line, or within a long line of bases."""
    stream = TextStream(source)
    line, rest = 1, b""
    for piece in chain(stream.pieces(), [b"\n"]):
        text = (rest + piece).replace(b"\x1a", b"")  # DOS's mark of a file's end
        if long_header := re.search(rb"\n[>;#][^\n]{%d}" % LONGEST_LINE, b"\n" + text):
            problem = f"a header is longer than the limit of {show_bytes(LONGEST_LINE)}. Put the bases below it."
            raise stream.fault(line + count_lines(text[: long_header.start()]), problem)
        cut = text.rfind(b"\n") + 1
        if len(text) - cut > LONGEST_LINE:
            cut = len(text)
        block, rest = text[:cut], text[cut:]
        line += count_lines(block)
        yield COMMENT.sub(b"", block) if b";" in block or b"#" in block or b"--\n" in block else block
