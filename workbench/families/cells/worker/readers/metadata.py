"""Give each cell its row of a table of metadata, even where another program has respelt the names."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.families.cells.worker.counts import Counts, listing
from workbench.io.column_types import declared_types
from workbench.io.worker.keyed import read_keyed
from workbench.io.worker.text import TextOptions
from workbench.store.files import Json
from workbench.units import counted

BARCODE = "[ACGT]{8,}"
STEPS = r"(?i:[._](?:sort(?:ed)?|(?:mark|de|rm|no)dups?|filtered|unique|mapped))*"  # that a BAM file has been through
RESPELLINGS = (
    (r"/(?:Aligned[^/]*|accepted_hits)\.[bs]am$", ".bam"),  # STAR and TopHat leave the name to the folder
    (rf"^(?:.*/)?(.+?)(?:[._]?Aligned.*|{STEPS})\.[bs]am$", r"\1"),  # featureCounts names a cell by its file
    (f"(:{BARCODE})x$", r"\1"),  # velocyto
    (r"[-_. :]", "."),  # R writes a point for a hyphen
    (r"^X(\d)", r"\1"),  # and an X before a digit
)
ONE_SAMPLE = 0.8  # if this share of the matching rows has one prefix and suffix, the others match by chance


class Name(NamedTuple):
    """Seurat and Cell Ranger put a sample's mark before or after a barcode."""

    before: str
    core: str
    after: str

    def fits(self, other: "Name") -> bool:
        """Either may lack marks that the other has, but `-1` is not `-2`."""
        ends = sorted((f"{self.after}.", f"{other.after}."), key=len)
        return ends[1].startswith(ends[0]) and (self.before == other.before or "" in (self.before, other.before))


def read_labels(counts: Counts, metadata: Any, scratch: Path, report: Json) -> dict[str, pa.Array]:
    """The metadata's columns, and then the source's own. `counts.column_types` becomes that of them all."""
    labels = {}
    if metadata:
        cells = pa.array(counts.cells, pa.large_string())
        encoding = metadata["options"].get("encoding")
        keyed = read_keyed(metadata, cells, "the cells", scratch, TextOptions(encoding=encoding), loosely=_cores)
        rows, notes = keyed.rows_of(cells).to_pylist(), []
        report["warnings"] += keyed.table.warnings()
        if None in rows:
            notes = _match_the_rest(cells, keyed.listed, rows, metadata["label"], report["warnings"])
        notes += [f"has no row for {counted(rows.count(None), 'cell')}"] * (None in rows)
        labels = keyed.labels(pa.array(rows, pa.int64()))
        kept_types = {name: type_ for name, type_ in counts.column_types.items() if name not in labels}
        counts.column_types = kept_types | declared_types([metadata])
        report["files"].append(keyed.account("metadata", notes))
    for title, column in counts.obs.items():
        text = column.astype(object).map(str, na_action="ignore").replace("", None)
        labels.setdefault(str(title), pa.array(text, pa.string(), from_pandas=True))
    return labels


def _match_the_rest(
    cells: pa.Array, listed: pa.Array, rows: list[int | None], label: str, warnings: list[str]
) -> list[str]:
    """Fill in `rows` where one cell and one row alone fit each other, and return notes."""
    free, taken = defaultdict(list), set(rows)
    if not (spare := sorted(set(pc.index_in(listed, listed).to_pylist()) - taken)):
        return []
    listed_names, cell_names = _respelt(listed).to_pylist(), _respelt(cells).to_pylist()
    for row in spare:
        name = _parts(listed_names[row])
        free[name.core].append((row, name))
    unmatched = ((cell, _parts(cell_names[cell])) for cell, row in enumerate(rows) if row is None)
    pairs = [
        (cell, row, (other.before * (other.before != own.before), other.after[len(own.after) :]))
        for cell, own in unmatched
        for row, other in free.get(own.core, ())
        if own.fits(other)
    ]
    marks = Counter(mark for *_, mark in pairs)
    if len(marks) > 1:
        mark, times = marks.most_common(1)[0]
        if times < ONE_SAMPLE * len(pairs):
            raise InputError(
                f"The names in {label} have the marks of several samples, {listing(['…'.join(m) for m in marks])}, "
                "which the cells lack, so a cell could get another sample's labels. If the matrix is of one sample, "
                "keep only that sample's rows. Otherwise spell the names as in the cells."
            )
        pairs = [pair for pair in pairs if pair[2] == mark]
    of_cell, of_row = (Counter(pair[side] for pair in pairs) for side in (0, 1))
    sure = [(cell, row) for cell, row, _ in pairs if of_cell[cell] == of_row[row] == 1]
    if not sure and taken == {None}:
        raise InputError(
            f"No name in {label} is that of one cell: it has {listed[0].as_py()!r}, and they have "
            f"{cells[0].as_py()!r}. Spell the names as in the cells, with the same prefixes and suffixes."
        )
    if unsure := len(of_cell) - len(sure):
        warnings.append(
            f"{counted(unsure, 'cell')} got no row of {label}, since several samples have the same barcode. "
            "Spell the names as in the cells, with the same prefixes and suffixes."
        )
    for cell, row in sure:
        rows[cell] = row
    return [_what_was_ignored(cells[cell].as_py(), listed[row].as_py()) for cell, row in sure[:1]]


def _what_was_ignored(cell: str, row: str) -> str:
    short, long = sorted((cell, row), key=len)
    ignored = repr(long.replace(short, "…").strip("…")) if short in long else "differences of spelling"
    return f"ignored {ignored} in matching, as in {row!r} for {cell!r}"


def _respelt(names: pa.Array) -> pa.Array:
    for pattern, replacement in RESPELLINGS:
        names = pc.replace_substring_regex(names, pattern, replacement)
    return names


def _cores(names: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(_respelt(names), f"^.*?({BARCODE}).*$", r"\1")


def _parts(name: str) -> Name:
    found = re.fullmatch(f"(.*?)({BARCODE})(.*)", name)
    return Name(*found.groups()) if found else Name("", name, "")
