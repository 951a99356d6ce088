"""Read a database of motifs: MEME's text format, or the matrices of JASPAR, HOCOMOCO, HOMER, CIS-BP and TRANSFAC.

In each, some line names a motif and some line opens its matrix, which is the numbers that follow.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np

from workbench.errors import InputError
from workbench.io.worker.streams import TextStream
from workbench.units import counted

NUMBER = r"(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan)"
LETTER = r"[ACGTU]|[RYSWKMBDHVN](?=\s)"  # a row's base or, in ENCODE's files, its consensus
ROW = re.compile(rf"(?i)(?:({LETTER})[\s:|]*)?\[?\s*({NUMBER}(?:\s+{NUMBER})*)(?:\s*\]|\s+[A-Z])?")
ADVICE = "Give one in MEME's text format, such as meme.txt, or a file of JASPAR, HOCOMOCO, HOMER, CIS-BP or TRANSFAC."


@dataclass(frozen=True)
class Format:
    mark: str  # a line that tells it from those below
    name: str  # a line that starts a motif. Its group is the name
    opening: str | None = None  # the line above a matrix, if that is not the name's
    other_name: str | None = None
    is_numbered: bool = False  # whether a row starts with its position


_POSITIONS = r"(?i)(?:pos|p[0o])\s+A\s+C\s+G\s+[TU]$"
MEME = Format(r"MEME version|MOTIF\s|letter-probability", r"MOTIF\b(.*?)(?:\swidth\s*=.*)?$", r"(?i)letter-probability")
FORMATS = (
    MEME,
    Format(r"(?i)P[0O]\s+A\s", r"(?:AC\s(.*)|//)", _POSITIONS, r"(?:ID|NA)\s(.*)", is_numbered=True),
    Format(r"Pos\s+A\s", r"TF\t(?:.*)()", _POSITIONS, r"(?:TF Name|Motif)\t(.*)", is_numbered=True),
    Format(r"", r">(?:[A-Z]+\t(?=[^\t]+\t))?([^\t]*(?:\t[^\t]*$)?)"),  # HOMER has a consensus before, and scores after
)


@dataclass
class Entry:
    name: str
    place: int
    opening: str = ""
    letters: str = ""
    rows: list[list[float]] = field(default_factory=list)


def read_motifs(path: Path, encoding: str | None) -> tuple[list[str], list[np.ndarray], list[str]]:
    """The motifs' names, their [4, width] shares of A, C, G and T, and any warnings."""
    stream, label = TextStream(path, path.name, encoding, may_be_json=True, may_be_xml=True), path.name
    blocks = ((first, [line.strip() for line in block.decode().split("\n")]) for first, block in stream.blocks())
    top = list(islice(blocks, 2))
    lines = [line for _, own in top for line in own]
    form = next((f for f in FORMATS if any(map(re.compile(f.mark).match, lines))), MEME)
    if next(filter(None, lines), "<").startswith(("<", "{")) or not any(map(ROW.fullmatch, lines)):
        raise InputError(f"{label} has no matrix of a motif. {ADVICE}")
    numbered = (pair for first, own in chain(top, blocks) for pair in enumerate(own, first))
    entries = list(_entries(numbered, form, label))
    if not (filled := [entry for entry in entries if entry.rows]):
        raise InputError(f"{label} has no matrix of a motif's counts or probabilities. {ADVICE}")
    warnings = [warning for entry in filled if (warning := _check_width(entry, label))][:1]
    if empty := [entry.name for entry in entries if not entry.rows]:
        warnings.append(f"Left out {counted(len(empty), 'motif')} of {label} with no matrix, such as {empty[0]!r}.")
    has_bases_in_rows = not form.opening and all(len(entry.rows) == 4 for entry in filled)
    matrices = [_shares(entry, has_bases_in_rows, label) for entry in filled]
    return [entry.name for entry in filled], matrices, [*stream.warnings(), *warnings]


def _entries(lines: Iterator[tuple[int, str]], form: Format, label: str) -> Iterator[Entry]:
    entry, is_open = Entry("", 1), not form.opening
    run, has_gap = 0, False  # the rows in a row so far, and whether something followed several
    for place, line in lines:
        if not form.opening and not ROW.fullmatch(line):
            run, has_gap = 0, has_gap or run > 1
        elif not form.opening:
            if entry.rows and (has_gap or not is_open):
                raise InputError(
                    f"{label}, line {place:,} has numbers that stand apart from the matrix above. If they are another "
                    "motif, put a line with > and its name above them. If not, remove what lies between."
                )
            run, has_gap = run + 1, False
        if not line or line.startswith("#"):
            continue
        if is_open and (row := ROW.fullmatch(line)):
            entry.letters += (row[1] or "").upper().replace("U", "T")
            entry.rows.append(list(map(float, row[2].split()))[form.is_numbered :])
        elif is_open and re.match(r"[-+]?\.?\d", line):
            raise InputError(f"{label}, line {place:,} is not a row of numbers: {line[:80]!r}. Mend it.")
        elif named := re.match(form.name, line):
            yield from _finished(entry, label)
            entry, is_open = Entry(" ".join((named[1] or "").split()), place), not form.opening
        elif form.other_name and (named := re.match(form.other_name, line)):
            entry.name = " ".join(dict.fromkeys([*entry.name.split(), *named[1].split()]))
        elif is_open := bool(form.opening and re.match(form.opening, line)):
            if entry.opening:
                raise InputError(f"{label}, line {place:,} starts a second matrix for {entry.name!r}. Give it a name.")
            entry.opening = line
    yield from _finished(entry, label)


def _finished(entry: Entry, label: str) -> Iterator[Entry]:
    """A lone matrix is named by its file."""
    if entry.name or entry.rows:
        entry.name = entry.name or Path(label.removesuffix(".gz")).stem
        yield entry


def _check_width(entry: Entry, label: str) -> str | None:
    """Rows beyond a stated width are dropped, as MEME drops them, with a warning."""
    stated = re.search(r"\bw\s*=\s*(\d+)", entry.opening)
    if not stated or (width := int(stated[1])) == len(entry.rows):
        return None
    problem = f"{label}, line {entry.place:,}: {entry.name!r} has w= {width}, and {counted(len(entry.rows), 'row')}."
    if not 0 < width < len(entry.rows):
        raise InputError(f"{problem} If the file was cut short, copy it again. If not, mend w=.")
    del entry.rows[width:]
    return f"{problem} The first {width} were read. To read all, mend w=."


def _shares(entry: Entry, has_bases_in_rows: bool, label: str) -> np.ndarray:
    where = f"{label}, line {entry.place:,}: {entry.name!r}"
    if len(set(map(len, entry.rows))) > 1:
        raise InputError(f"{where} has rows of different lengths. Mend them.")
    matrix = np.array(entry.rows)
    if sorted(entry.letters) == list("ACGT") and len(matrix) == 4:
        matrix = matrix[np.argsort(list(entry.letters))].T
    elif has_bases_in_rows and (matrix.shape[1] != 4 or np.ptp(matrix.sum(axis=0)) < np.ptp(matrix.sum(axis=1))):
        matrix = matrix.T
    if matrix.shape[1] != 4:
        raise InputError(f"{where} has {matrix.shape[1]} letters, and DNA has 4. Give a database of DNA motifs.")
    if not (np.isfinite(matrix) & (matrix >= 0)).all():
        raise InputError(f"{where} has a negative or missing value. Give counts or probabilities, and not log-odds.")
    matrix[matrix.sum(axis=1) == 0] = 0.25
    sums = matrix.sum(axis=1, keepdims=True)
    return (matrix if np.allclose(sums, 1, atol=0.05) else matrix / sums).T
