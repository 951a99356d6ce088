"""Turn files of peaks into windows of one length, merged as Basset merges them."""

import heapq
import re
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from workbench.errors import InputError
from workbench.families.dna.calls import SequenceOptions, as_given
from workbench.families.dna.worker.readers.activity import Activity, Records
from workbench.families.dna.worker.readers.bed import BED_SUFFIX, PeakFile
from workbench.families.dna.worker.readers.genome import Genome
from workbench.families.dna.worker.readers.loci import chromosome_key
from workbench.io.questions import Offer, Question
from workbench.io.source import Source
from workbench.io.worker.account import file_account
from workbench.store.files import Json
from workbench.units import counted

PEAK_LENGTH = 600
MOST_OVERLAP = 1 / 3  # of the length: 200 of Basset's 600 bases

Peak = tuple[int, int]  # its midpoint, and a bit for each target that has it


def read_windows(source: Source, files: list[Source], options: SequenceOptions, scratch: Path, report: Json) -> Records:
    """Return the windows of a genome about the peaks in `files`, with 1 for each target that has a peak there."""
    genome, targets, length = Genome(source), options["peaks"], options["length"] or PEAK_LENGTH
    peaks = _read_peaks(files, targets, genome, options["one_based"], scratch, report)
    windows: dict[tuple[str, int], int] = defaultdict(int)  # those that a chromosome's end pushes together are one
    for name, own_peaks in peaks.items():
        for middle, bits in merge(own_peaks, length):
            windows[name, max(0, min(middle - length // 2, genome.sizes[name] - length))] |= bits
    packed = b"".join(bits.to_bytes(len(targets) // 8 + 1, "little") for bits in windows.values())
    rows = np.frombuffer(packed, np.uint8).reshape(len(windows), -1)
    activity = Activity(targets, np.unpackbits(rows, axis=1, count=len(targets), bitorder="little"))
    num_peaks = sum(account["rows"] for account in report["files"])
    report["notes"].append(f"Extended {num_peaks:,} peaks to {length} bases, and merged them into {len(windows):,}.")
    names = [f"{name}:{start}-{start + length}" for name, start in windows]
    bases = (genome.fetch(name, start, start + length) for name, start in windows)
    return Records("a genome's FASTA", names, [length] * len(names), bases, activity)


def _read_peaks(
    files: list[Source], targets: list[str], genome: Genome, one_based: bool | None, scratch: Path, report: Json
) -> dict[str, list[Peak]]:
    """Return the peaks on each chromosome."""
    peaks, bases, own_name = defaultdict(list), set(), cache(genome.own_name)
    unplaced = Counter[str]()  # by chromosome
    for target, source in enumerate(files):
        count = 0
        try:
            file = PeakFile(source, scratch, own_name)
            for chromosome, start, stop in file.intervals(one_based):
                count += 1
                name = own_name(chromosome)
                if name and start < genome.sizes[name]:
                    peaks[name].append(((start + stop) // 2, 1 << target))
                else:
                    unplaced[chromosome] += 1
        except Question as question:  # an offer of options for one file must keep the others
            given = dict(zip(targets, map(as_given, files), strict=True))
            for arguments in (offer.arguments for offer in question.offers if "targets" in offer.arguments):
                arguments["targets"] = given | {targets[target]: arguments["targets"]}
            raise Question(question.problem, question.offers, question.rows) from None
        bases.add(file.counts_from_one)
        report["files"].append(file_account("peaks", file.label, count, file.form, file.table.notes()))
    if one_based is not None and one_based not in bases:
        raise InputError(
            f"one_based={one_based} is for tables that do not say how they count, and {files[0]['label']} counts from "
            f"{int(not one_based)} by its suffix or its columns. Leave one_based= out, or rename the file or columns."
        )
    reasons = (genome.other_version(name) for name in unplaced if not own_name(name))
    reason = next((f" Note that {why}." for why in reasons if why), "")
    lost = f"{counted(unplaced.total(), 'peak')} that {genome.label} has no place for, on {list(unplaced)[:5]}.{reason}"
    if not peaks and not unplaced:
        raise InputError(f"{files[0]['label']} lists no peaks. Each line needs a chromosome, a start and an end.")
    if not peaks:
        remedy = f"It has {list(genome.sizes)[:3]}. Give the genome that the peaks were called on."
        raise InputError(f"No peak lies on the genome: there are only {lost} {remedy}")
    if unplaced:
        report["warnings"].append(f"Left out {lost}")
    return peaks


def refuse_peaks_as_table(table: Source, records: Records, label: str, scratch: Path) -> None:
    """Raise a Question if a table of targets lists intervals on the source's records, since peaks need a name."""
    intervals = []
    with suppress(InputError):  # it is no file of peaks
        intervals = PeakFile(table, scratch, lambda name: False).first_intervals
    rows = [interval for interval in intervals if interval and interval[2] > interval[1]]
    starts = {chromosome_key(name): start for name, start, _ in rows}
    if not rows or len(rows) < len(intervals):
        return
    is_like_peaks = BED_SUFFIX.search(table["label"]) or 2 * len(starts) <= len(set(rows))
    keys = (chromosome_key(re.split(r"\s", header)[0]) for header in records.headers)
    if is_like_peaks and any(width > starts.get(key, width) for key, width in zip(keys, records.widths, strict=True)):
        problem = (
            f"{table['label']} lists intervals on the chromosomes of {label}, and peaks need a target's name. To "
            "predict the table's own columns instead, cut its sequences out with bedtools getfasta, and give those."
        )
        name = "peaks" if "form" in table else table["label"].partition(".")[0]
        offer = Offer("its peaks, as one target", {"targets": {name: as_given(table)}})
        raise Question(problem, [offer], [list(map(str, row)) for row in rows])


def merge(peaks: list[Peak], length: int) -> list[Peak]:
    """Join the nearest two, at a midpoint weighted by their targets, until no windows overlap by too much."""
    ordered = sorted(peaks)
    kept: list[Peak | None] = list(ordered)
    before, after = list(range(-1, len(kept) - 1)), list(range(1, len(kept) + 1))  # a doubly linked list
    gaps = [(ordered[i + 1][0] - ordered[i][0], i, i + 1) for i in range(len(kept) - 1)]
    heapq.heapify(gaps)
    while gaps and length - gaps[0][0] > MOST_OVERLAP * length:
        gap, i, j = heapq.heappop(gaps)
        left, right = kept[i], kept[j]
        if not left or not right or right[0] - left[0] != gap:
            continue  # one of them has been merged since
        weights = left[1].bit_count(), right[1].bit_count()
        middle = round((left[0] * weights[0] + right[0] * weights[1]) / sum(weights))
        kept[i], kept[j] = (middle, left[1] | right[1]), None
        after[i] = after[j]
        if after[i] < len(kept):
            before[after[i]] = i
        for low, high in ((before[i], i), (i, after[i])):
            if low >= 0 and high < len(kept) and (first := kept[low]) and (second := kept[high]):
                heapq.heappush(gaps, (second[0] - first[0], low, high))
    return [peak for peak in kept if peak]
