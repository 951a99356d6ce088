"""FASTA files: read in order by Biopython, or by position through pyfaidx. A line of bases may have any length."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.decoding import TextStream, count_lines
from workbench.io.worker.file_kinds import Kind, kind_of
from workbench.io.worker.lines import LONGEST_LINE
from workbench.store import home
from workbench.store.files import replacing, stamp_of
from workbench.units import show_bytes

LONGEST_SEQUENCE = 2**25  # of one that is read in order, and so is held whole
COPY_WIDTH = 2**14  # bases in a line of a copy
ONLY_ASCII = bytes(range(128)) + b"?" * 128  # for bytes.translate. pyfaidx takes each byte for a letter
COMMENT = re.compile(rb"(?m)^(?:[;#].*|--)$")  # grep -A puts a line of -- between records
PLAIN_START = re.compile(rb"(?:>[!-~][\t -~]*+(?:\r?\n[A-Za-z]*+)*+)++\r?")
OTHER_FORMATS = {
    rb"\x43\x27\x41\x1a|\x1a\x41\x27\x43": "a 2bit file, not FASTA. Convert it with UCSC's twoBitToFa",
    rb"@.*\n[A-Za-z.]+\r?\n\+": "FASTQ, not FASTA. Convert it with seqtk seq -a",
    rb"LOCUS  |ID   \S": "a GenBank or EMBL record, not FASTA. Download the sequence as FASTA",
}


def is_fasta(source: Source) -> bool:
    """Return whether the source is FASTA, or empty. Raise an InputError for other formats of sequences."""
    if kind_of(source) is not Kind.TEXT:
        return False
    with Path(source["path"]).open("rb") as file:
        start = file.read(4)
    if not any(re.match(pattern, start) for pattern in OTHER_FORMATS):
        start = next((block.lstrip() for block in _blocks(source) if block.strip()), b">")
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


def read_parts(source: Source) -> Iterator[tuple[str | None, bytes]]:
    """Yield the bases in parts of a few MB at most, each with its record's name if it is the first part of that."""
    for block in _blocks(source):
        continued, *records = (b"\n" + block.lstrip()).split(b"\n>")
        yield None, continued.translate(None, b" \t\n")
        for record in records:
            header, _, bases = record.partition(b"\n")
            yield next(iter(header.decode().split()), ""), bases.translate(None, b" \t\n")


def open_indexed(source: Source) -> Any:
    """Return a pyfaidx.Fasta. Its index is kept in the cache, and so is a plain copy of the file if it needs one."""
    import pyfaidx

    path = Path(source["path"])
    copy = home.cached("bases", path, stamp_of(path), source["options"].get("encoding"))
    index, copy_index = copy.with_suffix(".own.fai"), copy.with_suffix(".copy.fai")
    if not copy.exists() and (index.exists() or _index_in_place(path, index)):
        return pyfaidx.Fasta(str(path), indexname=str(index), as_raw=True, rebuild=False)
    if not (copy.exists() and copy_index.exists()):
        _write_plain_copy(source, copy)
        with replacing(copy_index) as partial:
            pyfaidx.Faidx(str(copy), indexname=str(partial)).close()
    return pyfaidx.Fasta(str(copy), indexname=str(copy_index), as_raw=True, rebuild=False)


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


def _write_plain_copy(source: Source, copy: Path) -> None:
    if not is_fasta(source):
        raise InputError(f"{source['label']} does not start with >, so it is not FASTA. Give the genome as FASTA.")
    names, pending = set[str](), b""  # `pending` is less than a line
    with replacing(copy) as partial, partial.open("wb") as file:
        for name, bases in read_parts(source):
            if name == "" or name in names:
                raise InputError(f"{source['label']} must give each chromosome a name of its own: see >{name[:80]}.")
            if name is not None:
                names.add(name)
                file.write(pending + (b"\n>" if pending else b">") + name.encode() + b"\n")
                pending = b""
            bases = pending + bases.translate(ONLY_ASCII)
            num_whole = len(bases) - len(bases) % COPY_WIDTH
            file.writelines(bases[start : start + COPY_WIDTH] + b"\n" for start in range(0, num_whole, COPY_WIDTH))
            pending = bases[num_whole:]
        if not names:
            raise InputError(f"{source['label']} holds no sequences.")
        file.write(pending + b"\n")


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
