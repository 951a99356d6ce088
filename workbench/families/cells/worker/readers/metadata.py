"""Give each cell its row of the table of `metadata=`, even where another program has respelled the names."""

import re
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.families.cells.worker.counts import Counts, listing
from workbench.io.source import Source
from workbench.io.sources import stage
from workbench.io.worker.file_kinds import Kind, kind_of, wrong_kind
from workbench.io.worker.joins import Known, SideRows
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


def read_labels(counts: Counts, metadata: Source | None, scratch: Path, report: Json) -> dict[str, pa.Array]:
    """Return the metadata's columns, and then the source's own. `counts.column_types` becomes that of them all."""
    labels = {}
    if metadata:
        source = _obs_of(metadata, scratch) if kind_of(metadata) is Kind.HDF5 else metadata
        labels = _join(source, pa.array(counts.cells, pa.large_string()), scratch, report)
        kept_types = {name: type_ for name, type_ in counts.column_types.items() if name not in labels}
        counts.column_types = kept_types | declared_types([source], scratch)
    for name, column in counts.obs.items():
        text = column.astype(object).map(str, na_action="ignore").replace("", None)
        labels.setdefault(str(name), pa.array(text, pa.string(), from_pandas=True))
    return labels


def _obs_of(source: Source, scratch: Path) -> Source:
    """Return the table of cells in an .h5ad file, as a source of its own."""
    from anndata.io import read_elem

    from workbench.io.worker.hdf5 import open_hdf5

    with open_hdf5(source, scratch) as file:
        if "obs" not in file or file["obs"].attrs.get("encoding-type") != "dataframe":
            raise wrong_kind(source, "a table, or an .h5ad file whose obs is one")
        obs = read_elem(file["obs"])
    staged = stage(obs, scratch / "metadata-obs.arrow", source["label"], with_index=True)
    return source | staged | {"options": source["options"], "form": "its obs"}


def _join(source: Source, cells: pa.Array, scratch: Path, report: Json) -> dict[str, pa.Array]:
    spellings = Spellings(cells, source["label"])
    side = SideRows(source, Known(cells, "cell", respell=spellings.respell), scratch)
    key = side.find_key()
    joined = side.join(key)
    rows = joined.rows_of(cells)

    notes = []
    written = side.columns[key or 0].cast(cells.type)
    respelled = pc.index(pc.not_equal(written, joined.keys), True).as_py()
    if respelled >= 0:
        notes.append(_what_was_ignored(joined.keys[respelled].as_py(), written[respelled].as_py()))
    if rows.null_count:
        notes.append(f"has no row for {counted(rows.null_count, 'cell')}")
        fits = spellings.fits(joined.keys.unique())
        num_unsure = len({fit.cell for fit in fits}) - len(_one_to_one(fits))
        if num_unsure:
            report["warnings"].append(
                f"{counted(num_unsure, 'cell')} got no row of {source['label']}, since several samples have the same "
                "barcode. Spell the names as in the cells, with the same prefixes and suffixes."
            )
    report["files"].append(joined.account("metadata", notes))
    return joined.labels(rows)


class Fit(NamedTuple):
    """A cell, by its position, and a key that may mean it."""

    cell: int
    key: str
    mark: str  # the prefix and the suffix that only the key has, around "…"


class Spellings:
    """Finds the cell that a key means. Seurat and Cell Ranger put a sample's mark before or after a barcode."""

    def __init__(self, cells: pa.Array, label: str) -> None:
        self._cells, self._label = cells, label

    def respell(self, keys: pa.Array) -> pa.Array:
        """Return the keys, with a cell's name in place of each that fits that cell alone."""
        fits = self.fits(keys.unique())
        marks = Counter(fit.mark for fit in fits)
        if len(marks) > 1:
            mark, times = marks.most_common(1)[0]
            if times < ONE_SAMPLE * len(fits):
                raise InputError(
                    f"The names in {self._label} have the marks of several samples, {listing(list(marks))}, which "
                    "the cells lack, so a cell could get another sample's labels. If the matrix is of one sample, "
                    "keep only that sample's rows. Otherwise spell the names as in the cells."
                )
            fits = [fit for fit in fits if fit.mark == mark]
        sure = _one_to_one(fits)
        names = self._cells.take(pa.array([fit.cell for fit in sure], pa.int64()))
        return pc.coalesce(names.take(pc.index_in(keys, pa.array([fit.key for fit in sure], keys.type))), keys)

    def fits(self, keys: pa.Array) -> list[Fit]:
        """Return the pairs that fit, among the cells and the distinct keys that have no exact match."""
        is_unmatched = pc.invert(pc.is_in(self._cells, keys))
        keys = keys.filter(pc.invert(pc.is_in(keys, self._cells.filter(pc.invert(is_unmatched)))))
        if not len(keys) or not pc.any(is_unmatched).as_py():
            return []
        cells = pc.indices_nonzero(pc.and_(is_unmatched, pc.is_in(self._cores, _cores_of(keys))))
        if not len(cells):
            return []
        by_core = defaultdict(list)
        for key, (prefix, core, suffix) in zip(keys.to_pylist(), _parts_of(keys), strict=True):
            by_core[core].append((key, prefix, suffix))
        fits = []
        for cell, (prefix, core, suffix) in zip(cells.to_pylist(), _parts_of(self._cells.take(cells)), strict=True):
            for key, key_prefix, key_suffix in by_core[core]:
                # Either may lack marks that the other has, but `-1` is not `-2`.
                short, long = sorted((f"{suffix}.", f"{key_suffix}."), key=len)
                if long.startswith(short) and (prefix == key_prefix or "" in (prefix, key_prefix)):
                    fits.append(Fit(cell, key, f"{key_prefix.removeprefix(prefix)}…{key_suffix[len(suffix) :]}"))
        return fits

    @cached_property
    def _cores(self) -> pa.Array:
        return _cores_of(self._cells)


def _one_to_one(fits: list[Fit]) -> list[Fit]:
    cells, keys = Counter(fit.cell for fit in fits), Counter(fit.key for fit in fits)
    return [fit for fit in fits if cells[fit.cell] == keys[fit.key] == 1]


def _what_was_ignored(cell: str, key: str) -> str:
    short, long = sorted((cell, key), key=len)
    ignored = repr(long.replace(short, "…").strip("…")) if short in long else "differences of spelling"
    return f"ignored {ignored} in matching, as in {key!r} for {cell!r}"


def _normalized(names: pa.Array) -> pa.Array:
    for pattern, replacement in RESPELLINGS:
        names = pc.replace_substring_regex(names, pattern, replacement)
    return names


def _cores_of(names: pa.Array) -> pa.Array:
    """Return the barcode in each name, or the whole of a name that has none."""
    return pc.replace_substring_regex(_normalized(names), f"^.*?({BARCODE}).*$", r"\1")


def _parts_of(names: pa.Array) -> list[tuple[str, ...]]:
    """Return the prefix, the core and the suffix of each name."""
    matches = ((name, re.fullmatch(f"(.*?)({BARCODE})(.*)", name)) for name in _normalized(names).to_pylist())
    return [match.groups() if match else ("", name, "") for name, match in matches]
