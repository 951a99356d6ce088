"""Give each cell its row of the table of `metadata=`, even where another program has respelled the names."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.families.cells.worker.counts import Counts, listing
from workbench.families.cells.worker.readers.hdf5 import obs_of
from workbench.io.source import Source
from workbench.io.worker.file_kinds import Kind, kind_of
from workbench.io.worker.joins import Known, SideRows
from workbench.io.worker.labels import labels_of
from workbench.io.worker.typed_tables import declared_types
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


def add_metadata(counts: Counts, source: Source, scratch: Path) -> Json:
    """Put the table's columns before the cells' own, and return the account of how it was read."""
    source = obs_of(source, scratch) if kind_of(source) is Kind.HDF5 else source
    cells = pa.array(counts.cells, pa.large_string())
    spellings = Spellings(cells, source["label"])
    side = SideRows(source, Known(cells, "cell", respell=spellings.respell), scratch)
    joined = side.join(side.find_key())
    rows = joined.rows_of(cells)
    labels = labels_of(joined, rows)
    counts.obs = labels | {name: column for name, column in counts.obs.items() if name not in labels}
    counts.column_types = {name: type_ for name, type_ in counts.column_types.items() if name not in labels}
    counts.column_types |= declared_types([source], scratch)

    notes = []
    written = side.columns[joined.key or 0].cast(cells.type)
    respelled = pc.index(pc.not_equal(written, joined.keys), True).as_py()
    if respelled >= 0:
        cell, key = joined.keys[respelled].as_py(), written[respelled].as_py()
        short, long = sorted((cell, key), key=len)
        ignored = repr(long.replace(short, "…").strip("…")) if short in long else "differences of spelling"
        notes.append(f"ignored {ignored} in matching, as in {key!r} for {cell!r}")
    if rows.null_count:
        notes.append(f"has no row for {counted(rows.null_count, 'cell')}")
        fits = spellings.fits(joined.keys)
        if num_unsure := len({fit.cell for fit in fits}) - len(_one_to_one(fits)):
            counts.warnings.append(
                f"{counted(num_unsure, 'cell')} got no row of {source['label']}, since several samples have the same "
                "barcode. Spell the names as in the cells, with the same prefixes and suffixes."
            )
    return joined.account("metadata", notes)


class Fit(NamedTuple):
    """A cell, and a key that may mean it."""

    cell: int  # its position
    key: str
    mark: str  # the prefix and the suffix that only the key has, around "…"


class Spellings:
    """Finds the cell that a key means. Seurat and Cell Ranger put a sample's mark before or after a barcode."""

    def __init__(self, cells: pa.Array, label: str) -> None:
        self._cells, self._label = cells, label

    def respell(self, keys: pa.Array) -> pa.Array:
        """Return the keys, with a cell's name in place of each that fits that cell alone."""
        fits = self.fits(keys)
        marks = Counter(fit.mark for fit in fits)
        if max(marks.values(), default=0) < ONE_SAMPLE * len(fits):
            raise InputError(
                f"The names in {self._label} have the marks of several samples, {listing(list(marks))}, which "
                "the cells lack, so a cell could get another sample's labels. If the matrix is of one sample, "
                "keep only that sample's rows. Otherwise spell the names as in the cells."
            )
        sure = _one_to_one([fit for fit in fits if 2 * marks[fit.mark] > len(fits)])
        names = self._cells.take(pa.array([fit.cell for fit in sure], pa.int64()))
        return pc.coalesce(names.take(pc.index_in(keys, pa.array([fit.key for fit in sure], keys.type))), keys)

    def fits(self, keys: pa.Array) -> list[Fit]:
        """Return the pairs that fit, among the cells and the keys that have no exact match."""
        is_matched = pc.is_in(self._cells, keys)
        keys = keys.filter(pc.invert(pc.is_in(keys, self._cells.filter(is_matched)))).unique()
        if not len(keys) or pc.all(is_matched).as_py():
            return []
        of_cells, of_keys = self._parts.filter(pc.invert(is_matched)), _parts_of(keys).append_column("key", keys)
        pairs = of_cells.join(of_keys, "core", join_type="inner", right_suffix=" of key", use_threads=False)
        wanted = ["cell", "prefix", "suffix", "key", "prefix of key", "suffix of key"]
        fits = []
        for cell, prefix, suffix, key, key_prefix, key_suffix in zip(
            *pairs.select(wanted).to_pydict().values(), strict=True
        ):
            # Either may lack marks that the other has, but `-1` is not `-2`.
            short, long = sorted((f"{suffix}.", f"{key_suffix}."), key=len)
            if long.startswith(short) and (prefix == key_prefix or "" in (prefix, key_prefix)):
                fits.append(Fit(cell, key, f"{key_prefix.removeprefix(prefix)}…{key_suffix[len(suffix) :]}"))
        return fits

    @cached_property
    def _parts(self) -> pa.Table:
        return _parts_of(self._cells).append_column("cell", pa.array(range(len(self._cells))))


def _one_to_one(fits: list[Fit]) -> list[Fit]:
    cells, keys = Counter(fit.cell for fit in fits), Counter(fit.key for fit in fits)
    return [fit for fit in fits if cells[fit.cell] == keys[fit.key] == 1]


def _parts_of(names: pa.Array) -> pa.Table:
    """Return each name's `prefix`, `core` and `suffix`. The core is its barcode, or the whole of a name with none."""
    names = names.cast(pa.string())
    for pattern, replacement in RESPELLINGS:
        names = pc.replace_substring_regex(names, pattern, replacement)
    prefix, core, suffix = pc.extract_regex(names, f"^(?P<prefix>.*?)(?P<core>{BARCODE})(?P<suffix>.*)$").flatten()
    return pa.table({"prefix": prefix.fill_null(""), "core": pc.coalesce(core, names), "suffix": suffix.fill_null("")})
