"""From the user's files to prepared counts, with the cells' labels and batches."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.families.cells.calls import digest_of
from workbench.families.cells.inputs import in_source
from workbench.families.cells.worker.counts import Counts, listing
from workbench.families.cells.worker.preprocessing import Preparation, check_values
from workbench.families.cells.worker.readers import study
from workbench.families.cells.worker.readers.file_kinds import read_counts
from workbench.families.cells.worker.readers.metadata import read_labels
from workbench.families.cells.worker.samples import may_be_samples
from workbench.io.worker.account import file_account
from workbench.store.files import Json

ONE_FOR_EACH = "The sources share barcodes, so metadata= is best a list or dict, with a table for each source."


class Loaded(NamedTuple):
    prepared: Preparation
    labels: dict[str, pa.Array]
    report: Json  # on how they were read
    facts: Json  # `batch` and `batches` of a study, and what was done to the names


def read_and_prepare(files: Json, options: Json, scratch: Path, phase: Callable[[str], None]) -> Loaded:
    phase("reading")
    report: Json = {"files": [], "warnings": []}
    is_joined, metadata = "sources" in options, files.get("metadata")
    counts = _read_sources(files, options, scratch, report) if is_joined else _read(files, options, scratch, report)
    label, notes = "the study" if is_joined else files["matrix"]["label"], counts.notes
    facts: Json = study.keep_barcodes_apart(counts, study.SOURCE_COLUMN) if is_joined else {}
    if not is_joined and not any(may_be_samples(str(title), 2, len(counts.cells)) for title in counts.obs):
        study.add_suffix_column(counts)
    column = options.get("batch") or (study.SOURCE_COLUMN if is_joined else options.get("reference", {}).get("batch"))
    if column:  # it decides names and scales, so it is needed before any cell is dropped
        keys = counts.obs[study.SOURCE_COLUMN] if is_joined else None
        try:
            _label(counts, metadata, options, scratch, report)
        except InputError as error:
            raise InputError(f"{error} {ONE_FOR_EACH}") if facts else error from None
        if keys is not None:
            counts.obs[study.SOURCE_COLUMN] = keys.to_numpy(object)
        if options.get("batch"):
            study.check_column(counts, column)
        metadata, column = None, column if column in counts.obs else None
        facts = facts or (study.keep_barcodes_apart(counts, column) if column else {})
    facts["repeats"] = digest_of(counts.cells) if len(set(counts.cells)) < len(counts.cells) else None
    phase("filtering and binning")
    origins = dict.fromkeys(filter(None, (study.SOURCE_COLUMN * is_joined, column)))
    prepared = Preparation(counts, options, label, list(origins))
    report["notes"] = prepared.notes + notes
    labels = read_labels(counts, metadata, options["encoding"], scratch, report)
    facts |= _batches(counts, column, labels, options, report["notes"])
    report["warnings"][:0] = counts.warnings
    return Loaded(prepared, labels, report, facts)


def _read(files: Json, options: Json, scratch: Path, report: Json, key: str = "") -> Counts:
    counts, label = read_counts(files, options, scratch), files["matrix"]["label"]
    first = {"cell": counts.cells[0], "gene": counts.genes[0]} if all(counts.matrix.shape) else {}
    label = f"{key}: {label}" if key else label
    report["files"].append(file_account("cells", label, len(counts.cells), counts.form, counts.notes, first))
    counts.notes = []
    return counts


def _read_sources(files: Json, options: Json, scratch: Path, report: Json) -> Counts:
    sources = {}
    for number, own in enumerate(options["sources"]):
        parts = {role.partition("/")[2]: file for role, file in files.items() if role.startswith(f"{number}/")}
        try:
            counts = sources[own["key"]] = _read(parts, options | own, scratch, report, own["key"])
            check_values(counts, parts["matrix"]["label"])
            study.add_suffix_column(counts)
            _label(counts, parts.get("metadata"), options, scratch, report)
        except InputError as error:
            raise in_source(own["key"], error) from None
        report["warnings"] += counts.warnings
    return study.join(sources)


def _label(counts: Counts, metadata: Json | None, options: Json, scratch: Path, report: Json) -> None:
    """Make the metadata part of the counts' own table, all as text."""
    labels = read_labels(counts, metadata, options["encoding"], scratch, report)
    counts.obs = pd.DataFrame({title: column.to_pylist() for title, column in labels.items()}, dtype=object)


def _batches(counts: Counts, column: str | None, labels: dict[str, pa.Array], options: Json, notes: list[str]) -> Json:
    if "like" in options and "reference" not in options:
        return {}
    titles = study.batches_of(counts, column) if column else ["the new cells"]
    if len(titles) > 1 or "reference" in options:
        notes.append(f"Models are integrated over {listing(titles)}{f', from the column {column!r}' * bool(column)}.")
        return {"batch": column, "batches": titles}
    if column and "sources" not in options:
        counts.warnings.append(f"All cells have {titles[0]!r} in the column {column!r}, so nothing is integrated.")
    cells = len(counts.cells)
    if samples := [t for t, own in labels.items() if may_be_samples(t, pc.count_distinct(own).as_py(), cells)]:
        notes.append(f"If {samples[0]!r} tells samples apart that should be integrated, pass batch={samples[0]!r}.")
    return {}
