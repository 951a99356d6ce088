"""Read the matrices in a database of motifs: MEME's text format, JASPAR, HOCOMOCO, HOMER, ENCODE, CIS-BP or TRANSFAC.

Biopython parses each matrix. It is given one motif at a time, since on a whole file it skips the rows that it cannot
parse, rounds MEME's probabilities, and gives a motif without a matrix that of the next.
"""

import io
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from Bio import motifs

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.lines import Line, read_lines

NUMBER = r"(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan)"
# A row may start with its base, and start or end with a letter of the consensus.
ROW = re.compile(rf"(?i)(?:([ACGTU])[\s:|]*|[RYSWKMBDHVN]\s+)?\[?\s*({NUMBER}(?:\s+{NUMBER})*)(?:\s*\]|\s+[A-Z])?")


@dataclass(frozen=True)
class Format:
    """Patterns for the lines of one format."""

    mark: str  # a line that tells it from the later formats
    start: str  # the first line of a motif. Its group is the name
    heading: str = ""  # the line above a matrix, if that is not `start`
    more_name: str = "(?!)"  # a line whose group is added to the name


NUMBERED = r"(?i)(?:pos|p[0o])\s+A\s+C\s+G\s+[TU]$"  # the heading of rows that start with their position
MEME = Format(r"MEME version|MOTIF\s|letter-prob", r"MOTIF\b(.*?)(?:\swidth\s*=.*)?$", r"(?i)letter-probability")
TRANSFAC = Format(r"(?i)P[0O]\s+A\s", r"(?:AC\s|//)(.*)", NUMBERED, r"(?:ID|NA)\s(.*)")
CIS_BP = Format(r"Pos\s+A\s", r"TF\t()", NUMBERED, r"(?:TF Name|Motif)\t(.*)")
LIKE_FASTA = Format("", r">(?:[A-Z]+\t(?=[^\t]+\t))?([^\t]*(?:\t[^\t]*$)?)")  # HOMER has a consensus before the name


@dataclass
class Entry:
    """The text of one motif."""

    name: str
    line: int
    heading: str = ""
    bases: str = ""  # the letters that its rows start with
    rows: list[Line] = field(default_factory=list)  # with only their numbers


def read_matrices(source: Source) -> list[tuple[str, np.ndarray | None]]:
    """Return each motif's name and its [4, width] values for A, C, G and T, or None if it has no matrix."""
    label = source["label"]
    lines = list(read_lines(source, comments=("#",)))
    if not any(ROW.fullmatch(line.text) for line in lines) or lines[0].text.startswith(("<", "{")):
        return []
    formats = (MEME, TRANSFAC, CIS_BP, LIKE_FASTA)
    format_ = next(one for one in formats if any(re.match(one.mark, line.text) for line in lines))
    entries = _entries(lines, format_, label)
    all_have_four_rows = format_ is LIKE_FASTA and all(len(entry.rows) in (0, 4) for entry in entries)
    file_name = Path(label.removesuffix(".gz")).stem  # names a lone matrix
    return [
        (entry.name or file_name, _matrix(entry, format_, all_have_four_rows, label) if entry.rows else None)
        for entry in entries
    ]


def _entries(lines: list[Line], format_: Format, label: str) -> list[Entry]:
    """Group the lines by motif."""
    entries = [Entry("", 1)]
    is_in_matrix = not format_.heading
    for number, text in lines:
        entry = entries[-1]
        row = ROW.fullmatch(text)
        if row and not format_.heading and entry.rows and (not is_in_matrix or _follows_gap(number, entry.rows)):
            raise InputError(
                f"{label}, line {number:,} has numbers that stand apart from the matrix above. If they are another "
                "motif, put a line with > and its name above them. If not, remove what lies between."
            )
        if row and is_in_matrix:
            entry.bases += (row[1] or "").upper().replace("U", "T")
            entry.rows.append(Line(number, row[2]))
        elif is_in_matrix and re.match(r"[-+]?\.?\d", text):
            raise InputError(f"{label}, line {number:,} is not a row of numbers: {text[:80]!r}. Fix it.")
        elif start := re.match(format_.start, text):
            entries.append(Entry(" ".join(start[1].split()), number))
            is_in_matrix = not format_.heading
        elif more := re.match(format_.more_name, text):
            entry.name = " ".join(dict.fromkeys([*entry.name.split(), *more[1].split()]))
        elif format_.heading and re.match(format_.heading, text):
            if entry.heading:
                raise InputError(f"{label}, line {number:,} starts a second matrix for {entry.name!r}. Give it a name.")
            entry.heading, is_in_matrix = text, True
        else:
            is_in_matrix = False
    return [entry for entry in entries if entry.name or entry.rows]


def _follows_gap(number: int, rows: list[Line]) -> bool:
    """Return whether a line is further from the last row than the rows are from each other."""
    return len(rows) > 1 and number - rows[-1].number > rows[1].number - rows[0].number


def _matrix(entry: Entry, format_: Format, all_have_four_rows: bool, label: str) -> np.ndarray:
    where = f"{label}, line {entry.line:,}: {entry.name!r}"
    stated = re.search(r"\bw\s*=\s*(\d+)", entry.heading)
    if stated and int(stated[1]) != len(entry.rows):
        problem = f"{where} has w= {stated[1]}, and the number of its rows is {len(entry.rows)}."
        raise InputError(f"{problem} If the file is truncated, copy it again. If not, fix w=.")
    cells = [row.fields() for row in entry.rows]
    if len(set(map(len, cells))) > 1:
        raise InputError(f"{where} has rows of different lengths. Fix them.")

    texts = [row.text for row in entry.rows]
    num_letters = len(cells[0]) - (format_.heading == NUMBERED)
    if sorted(entry.bases) == list("ACGT") and len(texts) == 4:
        layout, texts = "pfm-four-rows", [f"{base} {text}" for base, text in zip(entry.bases, texts, strict=True)]
    elif all_have_four_rows and (num_letters != 4 or _columns_are_positions(np.array(cells, float))):
        layout = "pfm-four-rows"
    elif num_letters == 4:
        layout = "pfm-four-columns"
    else:
        raise InputError(f"{where} has {num_letters} letters, and DNA has 4. Give a database of DNA motifs.")
    if "nan" in " ".join(texts).lower():
        raise InputError(f"{where} has a missing value. Fill it in, or remove the motif.")
    counts = motifs.read(io.StringIO("\n".join(texts).replace("+", "")), layout).counts
    return np.array([counts[base] for base in "ACGT"])


def _columns_are_positions(square: np.ndarray) -> bool:
    """Return whether the columns' sums are more alike than the rows'. Each position has the same total."""
    return np.ptp(square.sum(axis=0)) < np.ptp(square.sum(axis=1))
