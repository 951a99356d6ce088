"""The job that imports DNA sequences. Bases go to disk block by block; names and targets are held in memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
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
from workbench.families.dna.worker.codes import UNKNOWN, as_codes, decode, encode, pack, unpack
from workbench.families.dna.worker.leakage import TEST, Relatives, fingerprints
from workbench.families.dna.worker.readers import peaks
from workbench.families.dna.worker.readers.activity import Activity
from workbench.families.dna.worker.readers.basset_files import BassetFile
from workbench.families.dna.worker.readers.genome import Genome
from workbench.families.dna.worker.readers.loci import region_in
from workbench.families.dna.worker.readers.matching import join_targets
from workbench.families.dna.worker.readers.sequence_tables import SequenceTable
from workbench.families.dna.worker.split_tables import read_split_table
from workbench.io.worker import fasta
from workbench.io.worker.account import file_account
from workbench.io.worker.file_kinds import Kind, kind_of
from workbench.io.worker.hdf5 import open_hdf5
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.store.checksums import publish_once
from workbench.store.files import Json
from workbench.units import counted

PEAK_LENGTH = 600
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
    Importer(files, options, output.staged).run()
    publish_once(output.staged, output.target)


class Importer:
    """Each `_read_` method sets the names and the activity, writes the bases, and returns in words how it read them."""

    def __init__(self, files: Files, options: calls.SequenceOptions, staged: Path) -> None:
        self._job, self._files, self._options, self._staged = this_job(), files, options, staged
        self._source, self._scratch = files["source"][0], self._job.folder.inputs
        self._report: Json = {"files": [], "notes": [], "warnings": []}
        self._length = options["length"] or 0
        self._names: list[str] = []
        self._headers: list[str] = []  # a FASTA's whole headers, which may say more than the names
        self._activity = Activity([], np.zeros((0, 0), np.uint8))
        self._source_splits: np.ndarray | None = None
        self._source_notes: list[str] = []
        self._changes = Counter[str]()
        self._num_written = 0
        # Block by block: the fingerprints of the sequences as stored, and as they were before any trimming.
        self._stored_hashes: list[np.ndarray] = []
        self._whole_hashes: list[np.ndarray] = []
        self._widths: list[int] = []  # before any trimming or padding

    def run(self) -> None:
        self._staged.mkdir()
        self._job.phase("reading")
        with (self._staged / "codes.uint8").open("wb") as self._codes:
            if kind_of(self._source) is Kind.HDF5:
                form = self._read_hdf5()
            else:
                form = self._read_peaks() if "peaks" in self._files else self._read_records()
        changes = [f"{counted(n, 'sequence')} {text}" for key, text in CHANGES.items() if (n := self._changes[key])]
        label, notes = self._source["label"], self._source_notes + changes
        account = file_account("sequences", label, len(self._names), form, notes, {"name": self._names[0]})
        self._report["files"].insert(0, account)
        names = pa.array(self._names, pa.large_string())
        self._write(names, self._choose_splits(names) if self._activity.targets else np.full(len(names), TEST))

    def _read_hdf5(self) -> str:
        label = self._source["label"]
        if self._files.keys() & {"targets", "peaks"}:
            raise InputError(f"{label} is HDF5, which has its own targets. Leave targets= out.")
        self._refuse("HDF5", "columns", "classes", "one_based")
        with open_hdf5(self._source, self._scratch) as file:
            basset = BassetFile(file, label)
            self._names, self._activity, self._source_splits = basset.names(), basset.activity(), basset.splits
            for codes in basset.code_blocks():
                self._length = self._length or codes.shape[1]
                if codes.shape[1] == self._length:
                    self._changes["unknown"] += int((codes == UNKNOWN).any(axis=1).sum())
                    self._add_codes(codes)
                else:
                    self._add_texts([text.encode() for text in decode(codes)])
            if "add_labels" in file:
                self._report["warnings"].append(f"{label} has extra features (add_labels), which were left out.")
        return basset.form

    def _read_peaks(self) -> str:
        self._refuse("a genome", "columns", "classes")
        genome, targets = Genome(self._source), self._options["peaks"]
        length = self._length = self._length or PEAK_LENGTH
        one_based = self._options["one_based"]
        found = peaks.read_peaks(self._files["peaks"], targets, genome, one_based, self._scratch, self._report)
        windows, values = peaks.windows_of(found, genome.sizes, length, len(targets))
        self._names = [f"{chromosome}:{start}-{start + length}" for chromosome, start in windows]
        self._activity = Activity(targets, values)
        for texts in self._in_blocks(genome.fetch(name, start, start + length) for name, start in windows):
            self._add_texts(texts)
        num_peaks = sum(account["rows"] for account in self._report["files"])
        note = f"Extended {num_peaks:,} peaks to {length} bases, and merged them into {len(windows):,}."
        self._report["notes"].append(note)
        return "a genome's FASTA"

    def _read_records(self) -> str:
        """Read FASTA or a table in two passes, since the length and the targets are settled before any base."""
        table = None if fasta.is_fasta(self._source) else SequenceTable(self._source, self._scratch)
        records = table.records if table else partial(fasta.read_records, self._source)
        (targets,) = self._files.get("targets", [None])
        if targets and not table:
            self._refuse("FASTA")
            peaks.refuse_peaks_as_table(targets, self._source, self._scratch)
        elif not table:
            self._refuse("FASTA with no targets=", "columns", "classes")

        for header, bases in records():
            self._headers.append(header)
            self._widths.append(len(bases))
        self._check_records()
        self._names = self._headers
        self._length = self._length or Counter(self._widths).most_common(1)[0][0]
        if targets:
            self._names, self._activity = join_targets(targets, self._names, self._options, self._scratch, self._report)
        elif table:
            self._activity = table.activity(len(self._names), self._options, self._report)

        is_any_trimmed = max(self._widths) > self._length
        for texts in self._in_blocks(bases.encode() for _, bases in records()):
            self._add_texts(texts)
            if is_any_trimmed:
                self._whole_hashes.append(fingerprints(map(as_codes, texts)))
        self._source_notes = table.table.notes() if table else []
        return table.form if table else fasta.reading_of(self._source, self._headers)

    def _refuse(self, kind: str, *arguments: str) -> None:
        """Raise an InputError if one of these arguments was given, or an option that only a table has."""
        given: Json = {**self._options, **self._source["options"]}
        unused = [name for name in (*arguments, "header", "delimiter") if given.get(name) is not None]
        if unused:
            problem = f"{self._source['label']} is {kind}, so {unused[0]}= does not apply. Leave it out."
            raise InputError(f"{problem} A table in targets= or split= takes its options in wb.table.")

    def _check_records(self) -> None:
        label, headers = self._source["label"], self._headers
        if not headers:
            raise InputError(f"{label} holds no sequences.")
        if 0 in self._widths:
            header = headers[self._widths.index(0)]
            raise InputError(f"{label} has no bases under {header!r}. Fill them in, or remove the header.")
        if len(set(headers)) < len(headers):
            raise InputError(f"{label} has the header {Counter(headers).most_common(1)[0][0]!r} twice. Rename one.")

    def _in_blocks(self, texts: Iterator[bytes]) -> Iterator[list[bytes]]:
        block, size = [], 0
        for text in texts:
            block.append(text)
            size += max(len(text), self._length)
            if size >= BASES_AT_ONCE:
                yield block
                block, size = [], 0
        if block:
            yield block

    def _add_texts(self, texts: Sequence[bytes]) -> None:
        names = self._names[self._num_written : self._num_written + len(texts)]
        self._add_codes(encode(texts, self._length, names, self._changes))

    def _add_codes(self, codes: np.ndarray) -> None:
        self._codes.write(np.ascontiguousarray(pack(codes)).data)
        self._stored_hashes.append(fingerprints(row.tobytes() for row in codes.astype(np.uint8, copy=False)))
        self._num_written += len(codes)
        self._job.advance(self._num_written, len(self._names), "sequences")

    def _choose_splits(self, names: pa.Array) -> np.ndarray:
        given = self._given_splits(names)
        # A published split allows short overlaps, and is kept as far as that can be defended.
        relatives = self._relatives(min_overlap=0 if given is None else self._length // 2 + 1)
        if given is None:
            shares = (self._options["split"] or {}).get("shares", splitting.SHARES)
            splits = splitting.at_random(relatives, shares, self._report)
        else:
            splits = splitting.as_given(given, relatives, self._report)
        return splitting.with_validation(splits, relatives, self._report)

    def _given_splits(self, names: pa.Array) -> np.ndarray | None:
        """Return the splits that the user or the files give, or None if they are to be drawn."""
        rule, report, activity = self._options["split"] or {}, self._report, self._activity
        if "split" in self._files:
            return read_split_table(self._files["split"][0], names, self._scratch, report)
        if "chromosomes" in rule:
            headers = self._headers or self._names
            return splitting.by_chromosome(rule["chromosomes"], headers, activity.chromosomes, report)
        if not rule and activity.splits:
            label = self._files.get("targets", [self._source])[0]["label"]
            report["notes"].append(f"The split is that of {label}.")
            return splitting.from_columns([activity.splits], label, report)
        return None if rule else self._source_splits

    def _relatives(self, min_overlap: int) -> Relatives:
        """Place each sequence by its header, by its row of targets, or else by its overlaps with others."""

        def written_codes(rows: np.ndarray) -> np.ndarray:
            packed = np.memmap(self._staged / "codes.uint8", np.uint8, "r").reshape(self._num_written, -1)
            return unpack(np.asarray(packed[rows]), self._length)

        regions = list(map(region_in, self._headers or self._names))
        if self._activity.regions:
            regions = [stated or listed for stated, listed in zip(regions, self._activity.regions, strict=True)]
        unplaced = np.flatnonzero([region is None for region in regions])
        for row, region in assembled_regions(unplaced, self._length, written_codes, min_overlap).items():
            regions[row] = region
        hashes = [np.concatenate(blocks) for blocks in (self._stored_hashes, self._whole_hashes) if blocks]
        return Relatives(hashes, regions, np.array(self._widths or [self._length] * len(regions)))

    def _write(self, names: pa.Array, splits: np.ndarray) -> None:
        counts = Counter(self._activity.targets)
        targets = [f"{name} ({n})" if counts[name] > 1 else name for n, name in enumerate(self._activity.targets, 1)]
        values = self._activity.values if targets else np.zeros((len(names), 0), np.uint8)
        is_binary = values.dtype == np.uint8
        np.save(self._staged / "targets.npy", values)
        np.save(self._staged / "splits.npy", splits.astype(np.int8))
        labels = {"split": pc.take([*SPLITS, None], splits % 4)}  # LEFT_OUT is -1
        if targets:
            num_active = values.sum(axis=1) if is_binary else np.ones(len(values))
            none, several = len(targets), len(targets) + 1
            strongest = np.select([num_active == 0, num_active > 1], [none, several], values.argmax(axis=1))
            labels = {"target": pc.take([*targets, None, "several"], strongest), **labels}
        sizes = {split: int((splits == number).sum()) for number, split in enumerate(SPLITS) if number in splits}
        parts = DataParts.in_order(self._options["name"], names, "sequence", self._report)
        parts.labels = labels
        parts.facts = {"sequences": {"length": self._length, "targets": targets, "binary": is_binary, "splits": sizes}}
        parts.sample = np.random.default_rng(0).choice(len(names), min(len(names), MAP_POINTS), replace=False)
        write_data(self._staged, parts, np.zeros(len(names), np.int64))
