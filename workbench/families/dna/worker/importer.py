"""The job that imports DNA sequences. Bases go to disk block by block; names and targets are held in memory.

source -> Records -> codes.uint8, with a fingerprint of each -> splits that leak nothing -> the data's folder
"""

from collections import Counter
from contextlib import ExitStack
from itertools import islice, pairwise, zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.calls import Files
from workbench.data.layout import LIVE_POINTS, SPLITS
from workbench.data.worker.writer import DataParts, write_data
from workbench.errors import InputError
from workbench.families.dna import calls
from workbench.families.dna.worker import splitting
from workbench.families.dna.worker.assembly import assembled_regions
from workbench.families.dna.worker.codes import as_codes, encode, pack, unpack
from workbench.families.dna.worker.leakage import TEST, Relatives, fingerprints
from workbench.families.dna.worker.readers import peaks
from workbench.families.dna.worker.readers.activity import Activity, Records
from workbench.families.dna.worker.readers.basset_files import read_basset
from workbench.families.dna.worker.readers.loci import region_in
from workbench.families.dna.worker.readers.matching import join_targets
from workbench.families.dna.worker.readers.sequence_tables import read_fasta, read_table
from workbench.io.worker import fasta
from workbench.io.worker.account import file_account
from workbench.io.worker.file_kinds import Kind, kind_of
from workbench.io.worker.hdf5 import open_hdf5
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.store.checksums import publish_once
from workbench.store.files import Json
from workbench.units import counted

BASES_AT_ONCE = 2**22
MAP_POINTS = LIVE_POINTS // 5  # each frame costs a pass of the network over them
CHANGES = {
    "lower": "with lower case, which counts as upper",
    "unknown": "with N or another ambiguity code, which counts as a quarter of each base",
    "trimmed": "trimmed about the centre",
    "padded": "padded with N on both sides",
}


@calls.import_sequences.implementation
def import_sequences(files: Files, options: calls.SequenceOptions, output: Output) -> None:
    source, scratch = files["source"][0], this_job().folder.inputs
    report: Json = {"files": [], "notes": [], "warnings": []}
    output.staged.mkdir()
    this_job().phase("reading")
    with ExitStack() as stack:
        if kind_of(source) is Kind.HDF5:
            _refuse(files, options, "HDF5", "targets", "columns", "classes", "one_based")
            file = stack.enter_context(open_hdf5(source, scratch))
            records = read_basset(file, source["label"])
            if "add_labels" in file:
                report["warnings"].append(f"{source['label']} has extra features (add_labels), which were left out.")
        elif "peaks" in files:
            _refuse(files, options, "a genome", "columns", "classes")
            records = peaks.read_windows(source, files["peaks"], options, scratch, report)
        elif not fasta.is_fasta(source):
            records = read_table(source, scratch, None if "targets" in files else options, report)
        elif "targets" in files:
            _refuse(files, options, "FASTA")
            records = read_fasta(source)
            peaks.refuse_peaks_as_table(files["targets"][0], records, source["label"], scratch)
        else:
            _refuse(files, options, "FASTA with no targets=", "columns", "classes")
            records = read_fasta(source)
        names = records.headers
        if "targets" in files:
            names, records.activity = join_targets(files["targets"][0], names, options, scratch, report)
        stored = _Stored(output.staged / "codes.uint8", records, options["length"])
    account = file_account("sequences", source["label"], len(names), records.form, records.notes, {"name": names[0]})
    report["files"].insert(0, account)

    keys = pa.array(names, pa.large_string())
    if records.activity.targets or records.activity.splits or options["split"] or "split" in files:
        splits = _choose_splits(files, options, records, keys, stored, report)
    else:
        splits = np.full(len(names), TEST)
    parts = DataParts.in_order(options["name"], keys, "sequence", report)
    _write(output.staged, parts, records.activity, splits, stored.length)
    publish_once(output.staged, output.target)


def _refuse(files: Files, options: calls.SequenceOptions, kind: str, *arguments: str) -> None:
    """Raise an InputError if one of these arguments was given, or an option that only a table has."""
    source = files["source"][0]
    given: Json = {**options, **source["options"], "targets": files.get("targets") or files.get("peaks")}
    if unused := [name for name in (*arguments, "header", "delimiter") if given.get(name) is not None]:
        problem = f"{source['label']} is {kind}, so {unused[0]}= does not apply. Leave it out."
        raise InputError(f"{problem} A table in targets= or split= takes its options in wb.table.")


class _Stored:
    """Writes the bases. `hashes` has the fingerprints of the sequences as stored and, if any is trimmed, whole."""

    def __init__(self, path: Path, records: Records, length: int | None) -> None:
        self._path, self.length = path, length or Counter(records.widths).most_common(1)[0][0]
        stored, whole, changes, is_any_trimmed = [], [], Counter[str](), max(records.widths) > self.length
        _, starts = np.unique(np.maximum(records.widths, self.length).cumsum() // BASES_AT_ONCE, return_index=True)
        with path.open("wb") as file:
            for start, end in pairwise([*starts.tolist(), len(records.widths)]):
                texts = list(islice(records.bases, end - start))
                codes = encode(texts, self.length, records.headers[start:end], changes)
                file.write(np.ascontiguousarray(pack(codes)).data)
                stored.append(fingerprints(row.tobytes() for row in codes))
                if is_any_trimmed:
                    whole.append(fingerprints(map(as_codes, texts)))
                this_job().advance(end, len(records.widths), "sequences")
        records.notes += [f"{counted(n, 'sequence')} {text}" for key, text in CHANGES.items() if (n := changes[key])]
        self.hashes = [np.concatenate(blocks) for blocks in (stored, whole) if blocks]

    def codes(self, rows: np.ndarray) -> np.ndarray:
        packed = np.memmap(self._path, np.uint8, "r").reshape(len(self.hashes[0]), -1)
        return unpack(np.asarray(packed[rows]), self.length)


def _choose_splits(
    files: Files, options: calls.SequenceOptions, records: Records, names: pa.Array, stored: _Stored, report: Json
) -> np.ndarray:
    # A sequence is placed by its header, by its row of targets, or else by its overlaps with others.
    activity, rule, given = records.activity, options["split"] or {}, None
    regions = [region_in(header) or listed for header, listed in zip_longest(records.headers, activity.regions)]
    if "split" in files:
        given = splitting.from_table(files["split"][0], names, this_job().folder.inputs, report)
    elif "chromosomes" in rule:
        given = splitting.by_chromosome(rule["chromosomes"], records.headers, regions, activity.chromosomes, report)
    elif activity.splits and not rule:
        label = files.get("targets", files["source"])[0]["label"]
        report["notes"].append(f"The split is that of {label}.")
        given = splitting.from_columns([activity.splits], label, report)
    # A published split allows short overlaps, and is kept as far as that can be defended.
    min_overlap = 0 if given is None else stored.length // 2 + 1
    unplaced = np.flatnonzero([region is None for region in regions])
    for row, region in assembled_regions(unplaced, stored.length, stored.codes, min_overlap).items():
        regions[row] = region
    relatives = Relatives(stored.hashes, regions, np.array(records.widths))
    return splitting.without_leakage(given, rule.get("shares", splitting.SHARES), relatives, report)


def _write(folder: Path, parts: DataParts, activity: Activity, splits: np.ndarray, length: int) -> None:
    counts, values = Counter(activity.targets), activity.values
    targets = [f"{name} ({n})" if counts[name] > 1 else name for n, name in enumerate(activity.targets, 1)]
    is_binary = values.dtype == np.uint8
    np.save(folder / "targets.npy", values)
    np.save(folder / "splits.npy", splits.astype(np.int8))
    parts.labels = {"split": pc.take([*SPLITS, None], splits % 4)}  # LEFT_OUT is -1
    if targets:
        num_active = values.sum(axis=1) if is_binary else np.ones(len(values))
        none, several = len(targets), len(targets) + 1
        strongest = np.select([num_active == 0, num_active > 1], [none, several], values.argmax(axis=1))
        parts.labels = {"target": pc.take([*targets, None, "several"], strongest), **parts.labels}
    sizes = {split: int((splits == number).sum()) for number, split in enumerate(SPLITS) if number in splits}
    parts.facts = {"sequences": {"length": length, "targets": targets, "binary": is_binary, "splits": sizes}}
    parts.sample = np.random.default_rng(0).choice(len(splits), min(len(splits), MAP_POINTS), replace=False)
    write_data(folder, parts, np.zeros(len(splits), np.int64))
