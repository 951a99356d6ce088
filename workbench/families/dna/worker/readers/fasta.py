"""FASTA files, read in order. A line of bases may have any length."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from workbench.errors import InputError
from workbench.io.worker.streams import LONGEST_LINE, TextStream
from workbench.store.files import Json
from workbench.units import show_bytes

LONGEST_SEQUENCE = 2**25
OTHER_FORMATS = {
    rb"\x43\x27\x41\x1a|\x1a\x41\x27\x43": "a 2bit file, not FASTA. Convert it with UCSC's twoBitToFa",
    rb"@.*\n[A-Za-z.]+\r?\n\+": "FASTQ, not FASTA. Convert it with seqtk seq -a",
    rb"LOCUS  |ID   \S": "a GenBank or EMBL record, not FASTA. Download the sequence as FASTA",
}

Record = tuple[str, bytes]


def text_of(source: Json, encoding: str | None) -> TextStream:
    return TextStream(Path(source["path"]), source["label"], encoding)


def is_fasta(stream: TextStream) -> bool:
    """Other formats of sequences are refused by name."""
    with stream.path.open("rb") as file:
        start = file.read(4)
    with suppress(InputError):  # a workbook, say; any true fault comes again when the file is read
        start = next((block.lstrip() for block in _without_comments(stream) if block.strip()), b">")
    for pattern, what in OTHER_FORMATS.items():
        if re.match(pattern, start):
            raise InputError(f"{stream.label} is {what}.")
    return start.startswith(b">")


def stretches(stream: TextStream) -> Iterator[tuple[bytes, list[Record]]]:
    """For each block, the bases that go on from the one before, and the records that start in it."""
    has_begun = False
    for block in _without_comments(stream):
        more, *records = (b"\n" + (block if has_begun else block.lstrip())).split(b"\n>")
        if not has_begun and more.strip():
            start = more.strip()[:30].decode(errors="replace")
            raise InputError(f"{stream.label} starts with {start!r}, not with >, so it is not FASTA.")
        has_begun |= bool(records)
        yield more.translate(None, b" \t\n"), list(map(_record, records))
    if not has_begun:
        raise InputError(f"{stream.label} holds no sequences.")


def records(stream: TextStream) -> Iterator[list[Record]]:
    """Headers and whole sequences, some at a time."""
    held: list[Record] = []
    for more, started in stretches(stream):
        held = [(header, bases + more) for header, bases in held]
        if held and len(held[0][1]) > LONGEST_SEQUENCE:
            raise InputError(
                f"{stream.label} has a sequence of more than {LONGEST_SEQUENCE:,} bases, which is the limit. If it is "
                'a genome, give its peaks, as in targets={"name": "peaks.bed"}.'
            )
        if started:
            yield held + started[:-1]
            held = started[-1:]
    yield held


def _record(text: bytes) -> Record:
    header, _, lines = text.partition(b"\n")
    return header.decode().strip(), lines.translate(None, b" \t\n")


def _without_comments(stream: TextStream) -> Iterator[bytes]:
    """Blocks that end with a line, or within a long line of bases. grep -A puts a line of -- between records."""
    rest = b""
    for piece in stream.pieces():
        text = rest + piece
        cut = text.rfind(b"\n") + 1
        if len(text) - cut > LONGEST_LINE:
            if text[cut] in b">;#":
                raise InputError(
                    f"{stream.label} has a header longer than the limit of {show_bytes(LONGEST_LINE)}. Put the bases "
                    "on the lines below it."
                )
            cut = len(text)
        block, rest = text[:cut], text[cut:]
        has_marks = b";" in block or b"#" in block or b"--\n" in block
        yield re.sub(rb"(?m)^(?:[;#].*|--)\n", b"", block) if has_marks else block
    if not rest.startswith((b";", b"#")):
        yield rest.rstrip(b"\x1a") + b"\n"
