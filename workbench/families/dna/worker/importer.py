"""The job that imports DNA sequences. Bases go to disk block by block; names and targets are held in memory."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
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
from workbench.families.dna.worker.leakage import Relatives, fingerprints
from workbench.families.dna.worker.readers import basset_files, fasta, peaks
from workbench.families.dna.worker.readers.activity import Activity, compact, read_activity
from workbench.families.dna.worker.readers.genome import Genome
from workbench.families.dna.worker.readers.loci import region_in
from workbench.families.dna.worker.readers.sequence_tables import SequenceTable
from workbench.families.dna.worker.split_tables import read_split_table
from workbench.io.worker.account import file_account
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.store.checksums import publish_once
from workbench.store.files import Json
from workbench.units import counted

PEAK_LENGTH = 600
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
    def __init__(self, files: Files, options: calls.SequenceOptions, staged: Path) -> None:
        self._context, self._files, self._options = this_job(), files, options
        self._source, self._staged = files["source"][0], staged
        self._report: Json = {"files": [], "notes": [], "warnings": []}
        self._tally, self._length, self._written = Counter[str](), options["length"] or 0, 0
        self._encoding, self._scratch = options["encoding"], self._context.folder.inputs
        self._headers: list[str] = []
        self._names: list[str] = []
        self._activity: Activity | None = None
        self._notes: list[str] = []  # on the source
        self._target_names: list[str] = []
        self._targets, self._splits = np.zeros((0, 0), np.uint8), np.zeros(0, np.int8)
        # Block by block: the fingerprints of the sequences as stored, and as they were before any trimming.
        self._stored_hashes: list[np.ndarray] = []
        self._whole_hashes: list[np.ndarray] = []
        self._widths: list[int] = []  # of records, before any trimming or padding

    def run(self) -> None:
        self._staged.mkdir()
        self._context.phase("reading")
        with (self._staged / "codes.uint8").open("wb") as self._codes:
            is_hdf5 = h5py.is_hdf5(self._source["path"])
            read_text = self._read_peaks if "peaks" in self._files else self._read_sequences
            form = self._read_hdf5() if is_hdf5 else read_text()
        names = pa.array(self._names, pa.large_string())
        changes = (f"{counted(n, 'sequence')} {words}" for key, words in CHANGES.items() if (n := self._tally[key]))
        notes = [*self._notes, *changes]
        account = file_account("sequences", self._source["label"], len(names), form, notes, {"name": self._names[0]})
        self._report["files"].insert(0, account)
        if not self._target_names:
            self._targets, self._splits = np.zeros((len(names), 0), np.uint8), np.full(len(names), 2)
        else:
            self._splits = self._choose_splits(names)
        self._write(names)

    def _choose_splits(self, names: pa.Array) -> np.ndarray:
        given = self._given_splits(names)
        # A published split allows short overlaps, and is kept as far as that can be defended.
        relatives = self._relatives(least_overlap=0 if given is None else self._length // 2 + 1)
        if given is None:
            shares = (self._options["split"] or {}).get("shares", splitting.SHARES)
            splits = splitting.at_random(relatives, shares, self._report)
        else:
            splits = splitting.as_given(given, relatives, self._report)
        return splitting.with_validation(splits, relatives, self._report)

    def _relatives(self, least_overlap: int) -> Relatives:
        """A sequence lies where its header says, or its row of the activity table, or else its overlaps with others."""
        regions = list(map(region_in, self._headers or self._names))
        if self._activity and self._activity.regions:
            regions = [stated or listed for stated, listed in zip(regions, self._activity.regions, strict=True)]
        unplaced = np.flatnonzero([region is None for region in regions])
        for row, region in assembled_regions(unplaced, self._length, self._written_codes, least_overlap).items():
            regions[row] = region
        hashes = [np.concatenate(blocks) for blocks in (self._stored_hashes, self._whole_hashes) if blocks]
        return Relatives(hashes, regions, np.array(self._widths or [self._length] * len(regions)))

    def _written_codes(self, rows: np.ndarray) -> np.ndarray:
        packed = np.memmap(self._staged / "codes.uint8", np.uint8, "r").reshape(self._written, -1)
        return unpack(np.asarray(packed[rows]), self._length)

    def _given_splits(self, names: pa.Array) -> np.ndarray | None:
        """None if they are to be drawn."""
        rule, report, activity = self._options["split"] or {}, self._report, self._activity
        if "split" in self._files:
            table = self._files["split"][0]
            if self._encoding:
                table["options"].setdefault("encoding", self._encoding)
            return read_split_table(table, names, self._scratch, report)
        if "chromosomes" in rule:
            listed = activity.chromosomes if activity else None
            return splitting.by_chromosome(rule["chromosomes"], self._headers or self._names, listed, report)
        if not rule and activity and activity.splits:
            label = self._files.get("targets", [self._source])[0]["label"]
            report["notes"].append(f"The split is that of {label}.")
            return splitting.from_columns([activity.splits], label, report)
        return self._splits if len(self._splits) and not rule else None

    def _add(self, codes: np.ndarray, total: int) -> None:
        self._codes.write(np.ascontiguousarray(pack(codes)).data)
        self._stored_hashes.append(fingerprints(row.tobytes() for row in codes.astype(np.uint8, copy=False)))
        self._written += len(codes)
        self._context.advance(self._written, total, "sequences")

    def _read_hdf5(self) -> str:
        label, targets, splits = self._source["label"], list[np.ndarray](), []
        if self._files.keys() & {"targets", "peaks"}:
            raise InputError(f"{label} is HDF5, which has its own targets. Leave targets= out.")
        try:
            with h5py.File(self._source["path"], "r", locking=False) as file:
                present = [split for split in SPLITS if f"{split}_in" in file and file[f"{split}_in"].size]
                if not present:
                    raise InputError(
                        f"{label} has no train_in, valid_in or test_in, so it is not Basset's. It holds "
                        f"{list(file)[:8]}."
                    )
                for split in present:
                    inputs, outputs = file[f"{split}_in"], file.get(f"{split}_out")
                    layout = basset_files.layout_of(inputs, label)
                    fits = outputs is not None and len(outputs) == len(inputs)
                    if not fits or (targets and outputs.size != len(inputs) * targets[0].shape[1]):
                        raise InputError(
                            f"{label} must have a {split}_out with a row of all targets for each row of {split}_in."
                        )
                    for codes in basset_files.code_blocks(inputs, layout, label):
                        self._add(self._fitted(codes), sum(len(file[f"{other}_in"]) for other in present))
                    blocks = (outputs[start : start + 20_000] for start in range(0, len(outputs), 20_000))
                    targets += [compact(block.reshape(len(block), -1), f"{label}: {split}_out") for block in blocks]
                    splits.append(np.full(len(inputs), SPLITS.index(split)))
                    self._names += basset_files.texts(file, f"{split}_headers", len(inputs), f"{split}-")
                self._targets, self._splits = np.concatenate(targets), np.concatenate(splits)
                self._target_names = basset_files.texts(file, "target_labels", self._targets.shape[1], "target ")
                if "add_labels" in file:
                    self._report["warnings"].append(f"{label} has extra features (add_labels), which were left out.")
                return f"Basset's HDF5, {inputs.dtype}, {layout}"
        except OSError as error:
            if error.errno:
                raise
            raise InputError(f"{label} is cut short or damaged ({error}). Copy it again.") from None

    def _fitted(self, codes: np.ndarray) -> np.ndarray:
        self._length = self._length or codes.shape[1]
        if codes.shape[1] != self._length:
            return encode([text.encode() for text in decode(codes)], self._length, range(len(codes)), self._tally)
        self._tally["unknown"] += int((codes == UNKNOWN).any(axis=1).sum())
        return codes

    def _read_sequences(self) -> str:
        if fasta.is_fasta(fasta.text_of(self._source, self._encoding)):
            for targets in self._files.get("targets", []):
                peaks.refuse_peaks_as_table(targets, self._source, self._encoding, self._scratch)
            self._read_records(self._fasta_records, None)
            return "FASTA"
        table = SequenceTable(self._source, self._encoding, self._scratch)
        self._read_records(table.records, table)
        self._notes += table.table.notes()
        self._report["warnings"] += table.table.warnings()
        return table.form

    def _fasta_records(self) -> Iterator[list[fasta.Record]]:
        yield from fasta.records(stream := fasta.text_of(self._source, self._encoding))
        self._report["warnings"] += stream.warnings()

    def _read_records(self, records: Callable[[], Iterator[list[fasta.Record]]], table: SequenceTable | None) -> None:
        """In two passes, since the length and the targets are settled before any base is written."""
        label, lengths = self._source["label"], Counter[int]()
        for block in records():
            self._headers += [header for header, _ in block]
            lengths.update(len(text) for _, text in block)
            for header in (header for header, text in block if not text):
                raise InputError(f"{label} has no bases under {header!r}. Fill them in, or remove the header.")
        self._length, self._names = self._length or lengths.most_common(1)[0][0], self._headers
        if len(set(self._names)) < len(self._names):
            raise InputError(
                f"{label} has the header {Counter(self._names).most_common(1)[0][0]!r} twice. Give each its own."
            )
        if "targets" in self._files:
            targets = self._files["targets"][0]
            self._activity = read_activity(targets, self._names, self._encoding, self._scratch, self._report)
        elif table:
            self._activity = table.activity(self._names, self._report)
        if found := self._activity:
            self._names, self._target_names, self._targets = found.names, found.titles, found.values
        is_trimmed = max(lengths) > self._length
        for block in filter(None, records()):
            headers, texts = zip(*block, strict=True)
            self._add(encode(texts, self._length, headers, self._tally), len(self._names))
            self._widths += map(len, texts)
            if is_trimmed:
                self._whole_hashes.append(fingerprints(map(as_codes, texts)))

    def _read_peaks(self) -> str:
        genome, length = Genome(Path(self._source["path"]), self._encoding), self._length or PEAK_LENGTH
        self._report["warnings"] += genome.warnings
        found = peaks.read_peaks(self._files["peaks"], genome, self._encoding, self._scratch, self._report)
        counts = [account["rows"] for account in self._report["files"]]
        windows = [
            (name, max(0, min(middle - length // 2, genome.sizes[name] - length)), bits)
            for name, own in found.items()
            for middle, bits in peaks.merge(own, length)
        ]
        merged: dict[tuple[str, int], int] = {}  # windows that the end of a chromosome pushed together are one
        for name, start, bits in windows:
            merged[name, start] = merged.get((name, start), 0) | bits
        self._length, self._target_names, places = length, self._options["peaks"], list(merged)
        self._names = [f"{name}:{start}-{start + length}" for name, start in places]
        for first in range(0, len(places), 5000):
            texts = [genome.fetch(name, start, start + length) for name, start in places[first : first + 5000]]
            self._add(encode(texts, length, self._names[first : first + 5000], self._tally), len(places))
        packed = np.frombuffer(b"".join(b.to_bytes(len(counts) // 8 + 1, "little") for b in merged.values()), np.uint8)
        self._targets = np.unpackbits(packed.reshape(len(places), -1), axis=1, count=len(counts), bitorder="little")
        note = f"Extended {sum(counts):,} peaks to {length} bases, and merged them into {len(places):,}."
        self._report["notes"].append(note)
        return "a genome's FASTA"

    def _write(self, names: pa.Array) -> None:
        targets, splits, is_binary = self._targets, self._splits.astype(np.int8), self._targets.dtype == np.uint8
        for title in (title for title, count in Counter(self._target_names).items() if count > 1):
            self._target_names = [f"{t} ({n + 1})" if t == title else t for n, t in enumerate(self._target_names)]
        np.save(self._staged / "targets.npy", targets)
        np.save(self._staged / "splits.npy", splits)
        labels = {"split": pc.take([*SPLITS, None], splits % 4)}
        if self._target_names:
            active = targets.sum(axis=1) if is_binary else np.ones(len(targets))
            none, several = targets.shape[1], targets.shape[1] + 1
            strongest = np.select([active == 0, active > 1], [none, several], targets.argmax(axis=1))
            labels = {"target": pc.take([*self._target_names, None, "several"], strongest), **labels}
        sizes = {split: count for number, split in enumerate(SPLITS) if (count := int((splits == number).sum()))}
        facts = {"length": self._length, "targets": self._target_names, "binary": is_binary, "splits": sizes}
        self._report["warnings"] = list(dict.fromkeys(self._report["warnings"]))
        parts = DataParts.in_order(self._options["name"], names, "sequence", self._report)
        parts.labels, parts.facts = labels, {"sequences": facts}
        parts.sample = np.random.default_rng(0).choice(len(names), min(len(names), MAP_POINTS), replace=False)
        write_data(self._staged, parts, np.zeros(len(names), np.int64))
