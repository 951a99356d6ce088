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
from workbench.families.cells.worker.readers import doubts, study
from workbench.families.cells.worker.readers.formats import read_counts
from workbench.families.cells.worker.readers.metadata import read_labels
from workbench.families.cells.worker.readers.study import SOURCE_COLUMN
from workbench.families.cells.worker.samples import may_be_samples
from workbench.io.options import SideTable
from workbench.io.questions import Question
from workbench.io.source import Source
from workbench.io.worker.account import file_account
from workbench.store.files import Json

ONE_FOR_EACH = "The sources share barcodes, so metadata= is best a list or dict, with a table for each source."


class Loaded(NamedTuple):
    prepared: Preparation
    labels: dict[str, pa.Array]
    report: Json  # on how they were read
    facts: Json  # `batch` and `batches` of a study, and what was done to the names


def read_and_prepare(files: dict[str, Source], options: Json, scratch: Path, phase: Callable[[str], None]) -> Loaded:
    """Read one source or join several, and then filter and scale the counts. `files` are by role."""
    phase("reading")
    report: Json = {"files": [], "warnings": []}
    if "sources" in options:
        counts, label = _read_study(files, options, scratch, report), "the study"
    else:
        counts, label = _read_source(files, options, scratch, report), files["matrix"]["label"]
        if not any(may_be_samples(str(name), 2, len(counts.cells)) for name in counts.obs):
            study.add_suffix_column(counts)
    doubts.settle(counts, options["leave_out"], label)

    # Batches decide the cells' names and scales, so their column is needed before any cell is dropped.
    origins = [SOURCE_COLUMN] if "sources" in options and SOURCE_COLUMN in counts.obs else []
    facts = study.keep_barcodes_apart(counts, SOURCE_COLUMN) if origins else {}
    column = options["batch"] or (SOURCE_COLUMN if origins else options.get("reference", {}).get("batch"))
    metadata = files.get("metadata")
    if column:
        source_keys = {name: counts.obs[name].to_numpy(object) for name in origins}
        try:
            _add_metadata(counts, metadata, scratch, report)
        except InputError as error:
            needs_hint = facts and not isinstance(error, Question)
            raise InputError(f"{error} {ONE_FOR_EACH}") if needs_hint else error from None
        counts.obs, metadata = counts.obs.assign(**source_keys), None
        if options["batch"]:
            study.check_column(counts, column)
        column = column if column in counts.obs else None
    if column and column not in origins:
        origins.append(column)
        facts = facts or study.keep_barcodes_apart(counts, column)
    facts["repeats"] = digest_of(counts.cells) if len(set(counts.cells)) < len(counts.cells) else None

    phase("filtering and binning")
    prepared = Preparation(counts, options, label, origins)
    report["notes"] = prepared.notes + counts.notes
    labels = read_labels(counts, metadata, scratch, report)
    facts |= _batch_facts(counts, column, labels, options, report["notes"])
    report["warnings"] = counts.warnings + report["warnings"]
    return Loaded(prepared, labels, report, facts)


def _read_source(files: dict[str, Source], options: Json, scratch: Path, report: Json) -> Counts:
    """Read one count matrix, and move the notes on how it was read into the report."""
    counts = read_counts(files, options, scratch)
    first = {"cell": counts.cells[0], "gene": counts.genes[0]} if all(counts.matrix.shape) else {}
    label = f"{options['key']}: {files['matrix']['label']}" if "key" in options else files["matrix"]["label"]
    report["files"].append(file_account("cells", label, len(counts.cells), counts.form, counts.notes, first))
    counts.notes = []
    return counts


def _read_study(files: dict[str, Source], options: Json, scratch: Path, report: Json) -> Counts:
    """Read each source with its own metadata, and join them."""
    tables = {}  # as an offer spells them
    for number, added in enumerate(options["sources"]):
        if table := files.get(f"{number}/metadata"):
            tables[added["key"]] = SideTable(table.get("given"), table["options"])
    by_key = {}
    for number, added in enumerate(options["sources"]):
        key = added["key"]
        its_files = {role.partition("/")[2]: file for role, file in files.items() if role.startswith(f"{number}/")}
        try:
            by_key[key] = _read_source(its_files, options | added, scratch, report)
            check_values(by_key[key], its_files["matrix"]["label"], key)
            study.add_suffix_column(by_key[key])
            _add_metadata(by_key[key], its_files.get("metadata"), scratch, report)
        except InputError as error:
            raise in_source(key, error, {"layer": options["layer"], "metadata": tables}) from None
    return study.join(by_key)


def _add_metadata(counts: Counts, metadata: Source | None, scratch: Path, report: Json) -> None:
    """Make the metadata part of `counts.obs`, all as text."""
    labels = read_labels(counts, metadata, scratch, report)
    counts.obs = pd.DataFrame({name: column.to_pylist() for name, column in labels.items()}, dtype=object)


def _batch_facts(counts: Counts, column: str | None, labels: Json, options: Json, notes: list[str]) -> Json:
    """Return the column and the batches that models are to be integrated over, or {} if there are none."""
    if "like" in options and "reference" not in options:  # new cells for a model that is not integrated
        return {}
    batches = study.batches_of(counts, column) if column else ["the new cells"]
    if len(batches) > 1 or "reference" in options:
        origin = f", from the column {column!r}" if column else ""
        notes.append(f"Models are integrated over {listing(batches)}{origin}.")
        return {"batch": column, "batches": batches}
    if column and "sources" not in options:
        counts.warnings.append(f"All cells have {batches[0]!r} in the column {column!r}, so nothing is integrated.")
    for name, values in labels.items():
        if may_be_samples(name, pc.count_distinct(values).as_py(), len(counts.cells)):
            notes.append(f"If {name!r} tells samples apart that should be integrated, pass batch={name!r}.")
            break
    return {}
