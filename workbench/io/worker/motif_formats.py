"""Read a database of DNA motifs: MEME's text format, JASPAR, HOCOMOCO, HOMER, ENCODE, CIS-BP or TRANSFAC.

All have a line that starts each motif, and rows of numbers below it. Biopython's parsers are not used, since they skip
rows that they cannot parse, round MEME's probabilities, and give a motif without a matrix that of the next.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.lines import Line, read_lines
from workbench.units import counted

NUMBER = r"(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan)"
# A row may start with its base, and start or end with a letter of the consensus.
ROW = re.compile(rf"(?i)(?:([ACGTU])[\s:|]*|[RYSWKMBDHVN]\s+)?\[?\s*({NUMBER}(?:\s+{NUMBER})*)(?:\s*\]|\s+[A-Z])?")
NUMBERED = r"(?i)(?:pos|p[0o])\s+A\s+C\s+G\s+[TU]$"  # the heading of rows that start with their position


class Format(NamedTuple):
    """Patterns for the lines of one format."""

    mark: str  # a line that tells it from the later formats
    start: str  # the first line of a motif. Its group is the name
    heading: str = ""  # the line above a matrix, if that is not `start`
    more_name: str = "(?!)"  # a line whose group is added to the name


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


def read_motifs(source: Source) -> tuple[list[str], list[np.ndarray], list[str]]:
    """Return the motifs' names, their [4, width] probabilities of A, C, G and T, and any warnings."""
    label, lines = source["label"], list(read_lines(source, comments=("#",)))
    formats = (one for one in (MEME, TRANSFAC, CIS_BP) if any(re.match(one.mark, line.text) for line in lines))
    format_ = next(formats, LIKE_FASTA)
    entries = [] if lines and lines[0].text.startswith(("<", "{")) else _entries(lines, format_, label)
    motifs = [entry for entry in entries if entry.rows]
    if not motifs:
        raise InputError(
            f"{label} has no matrix of a motif's counts or probabilities. Give one in MEME's text format, such as "
            "meme.txt, or a file of JASPAR, HOCOMOCO, HOMER, CIS-BP or TRANSFAC."
        )
    may_be_turned = format_ is LIKE_FASTA and all(len(entry.rows) == 4 for entry in motifs)
    matrices = [_probabilities(entry, format_, may_be_turned, label) for entry in motifs]
    names = [entry.name or Path(label.removesuffix(".gz")).stem for entry in motifs]
    empty = [entry.name for entry in entries if entry.name and not entry.rows]
    left_out = f"Left out {counted(len(empty), 'motif')} of {label} with no matrix"
    return names, matrices, [f"{left_out}, such as {empty[0]!r}."] if empty else []


def _entries(lines: list[Line], format_: Format, label: str) -> list[Entry]:
    """Group the lines by motif."""
    entries = [Entry("", 1)]
    is_in_matrix = not format_.heading
    for number, text in lines:
        entry, row = entries[-1], ROW.fullmatch(text)
        rows = entry.rows
        follows_gap = len(rows) > 1 and number - rows[-1].number > rows[1].number - rows[0].number
        if row and not format_.heading and rows and (follows_gap or not is_in_matrix):
            raise InputError(
                f"{label}, line {number:,} has numbers that stand apart from the matrix above. If they are another "
                "motif, put a line with > and its name above them. If not, remove what lies between."
            )
        if row and is_in_matrix:
            entry.bases += (row[1] or "").upper().replace("U", "T")
            rows.append(Line(number, row[2]))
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
    return entries


def _probabilities(entry: Entry, format_: Format, may_be_turned: bool, label: str) -> np.ndarray:
    """Return a motif's [4, width] matrix. `may_be_turned` says whether the file may have a row for each base."""
    where, cells = f"{label}, line {entry.line:,}: {entry.name!r}", [row.text.split() for row in entry.rows]
    stated = re.search(r"\bw\s*=\s*(\d+)", entry.heading)
    if stated and int(stated[1]) != len(cells):
        problem = f"{where} has w= {stated[1]}, and the number of its rows is {len(cells)}."
        raise InputError(f"{problem} If the file is truncated, copy it again. If not, fix w=.")
    if len(set(map(len, cells))) > 1:
        raise InputError(f"{where} has rows of different lengths. Fix them.")
    values = np.array(cells, float)[:, 1 if format_.heading == NUMBERED else 0 :]
    if not np.isfinite(values).all() or (values < 0).any():
        raise InputError(f"{where} has values missing or out of range. Give counts or probabilities, not log-odds.")
    if sorted(entry.bases) == list("ACGT") and len(values) == 4:
        values = values[np.argsort(list(entry.bases))]
    # Each position has the same total, which shows which way round a square is.
    elif not may_be_turned or (values.shape[1] == 4 and np.ptp(values.sum(axis=1)) <= np.ptp(values.sum(axis=0))):
        values = values.T
    if len(values) != 4:
        raise InputError(f"{where} has {len(values)} letters, and DNA has 4. Give a database of DNA motifs.")
    values[:, values.sum(axis=0) == 0] = 0.25
    totals = values.sum(axis=0)
    return np.ascontiguousarray(values if np.allclose(totals, 1, atol=0.05) else values / totals)
