"""From the user's files to prepared counts, with the cells' labels and batches. No matrix is ever made dense."""

from collections.abc import Callable
from pathlib import Path

import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.families.cells.calls import digest_of
from workbench.families.cells.inputs import in_source
from workbench.families.cells.worker.counts import Counts, listing
from workbench.families.cells.worker.modalities import Prepared, prepare
from workbench.families.cells.worker.preprocessing import check_values
from workbench.families.cells.worker.readers import doubts, features, hdf5, modalities, multimodal, study
from workbench.families.cells.worker.readers.folders import read_folder
from workbench.families.cells.worker.readers.metadata import add_metadata
from workbench.families.cells.worker.readers.study import SOURCE_COLUMN
from workbench.families.cells.worker.readers.tables import read_table
from workbench.families.cells.worker.samples import may_be_samples
from workbench.io.options import SideTable
from workbench.io.questions import Question
from workbench.io.source import Source
from workbench.io.worker.account import file_account
from workbench.io.worker.file_kinds import Kind, kind_of
from workbench.io.worker.hdf5 import plain_path
from workbench.store.files import Json

ONE_FOR_EACH = "The sources share barcodes, so metadata= is best a list or dict, with a table for each source."
ADVICE = {
    Kind.R_DATA: 'With its sparse counts as m, run Matrix::writeMM(m, "matrix.mtx"); writeLines(rownames(m), '
    '"genes.tsv"); writeLines(colnames(m), "barcodes.tsv") in R, and give that folder.',
    Kind.MATRIX_MARKET: "Name it matrix.mtx, and put its barcodes.tsv and features.tsv beside it.",
    Kind.ARCHIVE: "Unpack it, and give the folder.",
}


def read_and_prepare(
    files: dict[str, Source], options: Json, scratch: Path, phase: Callable[[str], None]
) -> tuple[Prepared, Json, Json]:
    """Read one source or join several, and then filter and scale the counts. `files` are by role.

    Also return the report on how they were read, and the facts to store: the batches, and what became of the names.
    """
    phase("reading")
    accounts: list[Json] = []
    sources = _read_sources(files, options, scratch, accounts) if "sources" in options else {}
    if sources and not modalities.are_same_cells(sources, options):
        for number, (key, counts) in enumerate(sources.items()):
            label = f"In the source {key!r}: {files[f'{number}/matrix']['label']}"
            modalities.choose(counts, options, label)
            check_values(counts, label, key)
        counts, label = study.join(sources), "the study"
        doubts.settle(counts, options["leave_out"], label)
    else:
        if sources:
            counts, label = modalities.side_by_side(sources, options, "the sources"), "the sources"
            options = {name: value for name, value in options.items() if name != "sources"}
        else:
            counts, label = _read_source(files, options, scratch, accounts), files["matrix"]["label"]
        if not any(may_be_samples(name, 2, len(counts.cells)) for name in counts.obs):
            study.add_suffix_column(counts)
        doubts.settle(counts, options["leave_out"], label)
        modalities.choose(counts, options, label)

    # Batches decide the cells' names and scales, so their column is needed before any cell is dropped.
    origins = [SOURCE_COLUMN] if "sources" in options and SOURCE_COLUMN in counts.obs else []
    facts = study.keep_barcodes_apart(counts, SOURCE_COLUMN) if origins else {}
    column = options["batch"] or (SOURCE_COLUMN if origins else options.get("reference", {}).get("batch"))
    metadata = files.get("metadata")
    if column and metadata:
        source_keys = {name: counts.obs[name] for name in origins}
        try:
            accounts.append(add_metadata(counts, metadata, scratch))
        except InputError as error:
            needs_hint = facts and not isinstance(error, Question)
            raise InputError(f"{error} {ONE_FOR_EACH}") if needs_hint else error from None
        counts.obs, metadata = counts.obs | source_keys, None
    if options["batch"]:
        study.check_column(counts, column)
    column = column if column in counts.obs else None
    if column and column not in origins:
        origins.append(column)
        facts = facts or study.keep_barcodes_apart(counts, column)
    facts["repeats"] = digest_of(counts.cells) if len(set(counts.cells)) < len(counts.cells) else None

    phase("filtering and binning")
    prepared = prepare(counts, options, label, origins)
    if metadata:
        accounts.append(add_metadata(counts, metadata, scratch))
    facts |= _batch_facts(counts, column, options)
    if counts.unread:
        facts["unread"] = counts.unread
    return prepared, {"files": accounts, "notes": prepared.notes + counts.notes, "warnings": counts.warnings}, facts


def _read_source(files: dict[str, Source], options: Json, scratch: Path, accounts: list[Json]) -> Counts:
    """Read one count matrix, and move the notes on how it was read into its account."""
    source = files["matrix"]
    if "parts" in options:
        counts = multimodal.read_staged_mudata(files, options, scratch)
    elif "obs" in files:
        counts = hdf5.read_staged_anndata(files, options, scratch)
    elif "barcodes" in files or "rows" in files:
        counts = read_folder(files, options, scratch)
    elif (kind := kind_of(source)) in ADVICE:
        raise InputError(f"{source['label']} is {kind.value}. {ADVICE[kind]}")
    elif kind is Kind.HDF5:
        source = {**source, "path": str(plain_path(source, scratch))}
        counts = multimodal.read_h5mu(source, options, scratch) or hdf5.read_hdf5(source, options["layer"], scratch)
    else:
        counts = read_table(source, options, scratch)
    features.leave_out_unassigned(counts)
    features.mark_other_features(counts)
    first = {"cell": counts.cells[0], "gene": counts.genes[0]} if all(counts.matrix.shape) else {}
    label = f"{options['key']}: {source['label']}" if "key" in options else source["label"]
    accounts.append(file_account("cells", label, len(counts.cells), counts.form, counts.notes, first))
    counts.notes = []
    return counts


def _read_sources(files: dict[str, Source], options: Json, scratch: Path, accounts: list[Json]) -> dict[str, Counts]:
    """Read each source of a list or dict, with its own metadata."""
    tables = {}  # as an offer spells them
    for number, added in enumerate(options["sources"]):
        if table := files.get(f"{number}/metadata"):
            tables[added["key"]] = SideTable(table.get("given"), table["options"])
    by_key = {}
    for number, added in enumerate(options["sources"]):
        key = added["key"]
        its_files = {role.partition("/")[2]: file for role, file in files.items() if role.startswith(f"{number}/")}
        try:
            counts = by_key[key] = _read_source(its_files, options | added, scratch, accounts)
            study.add_suffix_column(counts)
            if key in tables:
                accounts.append(add_metadata(counts, its_files["metadata"], scratch))
        except InputError as error:
            raise in_source(key, error, {"layer": options["layer"], "metadata": tables}) from None
    return by_key


def _batch_facts(counts: Counts, column: str | None, options: Json) -> Json:
    """Return the column and the batches that models are to be integrated over, or {} if there are none."""
    if "like" in options and "reference" not in options:  # new cells for a model that is not integrated
        return {}
    batches = study.batches_of(counts, column) if column else ["the new cells"]
    if len(batches) > 1 or "reference" in options:
        origin = f", from the column {column!r}" if column else ""
        counts.notes.append(f"Models are integrated over {listing(batches)}{origin}.")
        return {"batch": column, "batches": batches}
    if column and "sources" not in options:
        counts.warnings.append(f"All cells have {batches[0]!r} in the column {column!r}, so nothing is integrated.")
    for name, values in counts.obs.items():
        if may_be_samples(name, pc.count_distinct(values).as_py(), len(counts.cells)):
            counts.notes.append(f"If {name!r} tells samples apart that should be integrated, pass batch={name!r}.")
            break
    return {}
