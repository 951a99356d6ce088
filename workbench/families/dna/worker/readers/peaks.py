"""Turn files of peaks into windows of one length, merged as Basset merges them."""

import heapq
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from workbench.errors import InputError
from workbench.families.dna.calls import as_given
from workbench.families.dna.worker.readers.bed import BED_SUFFIX, PeakFile
from workbench.families.dna.worker.readers.genome import Genome
from workbench.families.dna.worker.readers.loci import chromosome_key
from workbench.io.questions import Offer, Question
from workbench.io.source import Source
from workbench.io.worker import fasta
from workbench.io.worker.account import file_account
from workbench.store.files import Json
from workbench.units import counted

MOST_OVERLAP = 1 / 3  # of the length: 200 of Basset's 600 bases

Peak = tuple[int, int]  # its midpoint, and a bit for each target that has it


def read_peaks(
    files: list[Source], names: list[str], genome: Genome, one_based: bool | None, scratch: Path, report: Json
) -> dict[str, list[Peak]]:
    """Return the peaks on each chromosome. `names` has the name of each file's target."""
    peaks = defaultdict(list)
    unplaced = Counter[str]()  # by chromosome
    own_name = cache(genome.own_name)
    bases = set()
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
        except Question as question:
            offers = [_among_all_files(offer, files, names, target) for offer in question.offers]
            raise Question(question.problem, offers, question.rows) from None
        bases.add(file.counts_from_one)
        report["files"].append(file_account("peaks", file.label, count, file.form, file.table.notes()))
    if one_based is not None and one_based not in bases:
        raise InputError(
            f"one_based={one_based} is for tables that do not say how they count, and {files[0]['label']} counts from "
            f"{int(not one_based)} by its suffix or its columns. Leave one_based= out, or rename the file or columns."
        )
    _report_unplaced(unplaced, bool(peaks), files[0]["label"], genome, report)
    return peaks


def _among_all_files(offer: Offer, files: list[Source], names: list[str], target: int) -> Offer:
    """Turn an offer of options for one file into one for the whole dict of `targets=`."""
    if "targets" not in offer.arguments:
        return offer
    entries = dict(zip(names, map(as_given, files), strict=True))
    return Offer(offer.meaning, {"targets": entries | {names[target]: offer.arguments["targets"]}})


def _report_unplaced(unplaced: Counter[str], has_peaks: bool, label: str, genome: Genome, report: Json) -> None:
    """Warn of the peaks that the genome has no place for, or raise an InputError if there are no others."""
    unknown = [name for name in unplaced if not genome.own_name(name)]
    reason = next((f" Note that {why}." for why in map(genome.other_version, unknown) if why), "")
    if has_peaks and unplaced:
        left_out = f"Left out {counted(unplaced.total(), 'peak')} that {genome.label} has no place for"
        report["warnings"].append(f"{left_out}, on {list(unplaced)[:5]}.{reason}")
    elif unplaced:
        where = f"name {unknown[:3]}" if unknown else "lie beyond its chromosomes' ends"
        raise InputError(
            f"No peak lies on {genome.label}: the BED files {where}, and it has {list(genome.sizes)[:3]}. Give the "
            f"genome that the peaks were called on.{reason}"
        )
    elif not has_peaks:
        raise InputError(f"{label} lists no peaks. Each line needs a chromosome, a start and an end.")


def refuse_peaks_as_table(table: Source, source: Source, scratch: Path) -> None:
    """Raise a Question if a table of targets lists intervals on the source's records, since peaks need a name."""
    intervals = []
    with suppress(InputError):  # it is no file of peaks
        intervals = PeakFile(table, scratch, lambda name: False).first_intervals
    rows = [interval for interval in intervals if interval and interval[2] > interval[1]]
    starts = {chromosome_key(name): start for name, start, _ in rows}
    is_like_peaks = BED_SUFFIX.search(table["label"]) or 2 * len(starts) <= len(set(rows))
    if not rows or len(rows) < len(intervals) or not is_like_peaks or not _reaches_any(source, starts):
        return
    problem = (
        f"{table['label']} lists intervals on the chromosomes of {source['label']}, and peaks need a target's name. To "
        "predict the table's own columns instead, cut its sequences out with bedtools getfasta, and give those as the "
        "source."
    )
    name = "peaks" if "form" in table else table["label"].partition(".")[0]
    offer = Offer("its peaks, as one target", {"targets": {name: as_given(table)}})
    raise Question(problem, [offer], [list(map(str, row)) for row in rows])


def _reaches_any(source: Source, positions: dict[str, int]) -> bool:
    """Return whether a FASTA file has one of these chromosomes, and it goes on past its position."""
    chromosome, size = "", 0
    for name, bases in fasta.read_parts(source):
        if name is not None:
            chromosome, size = chromosome_key(name), 0
        size += len(bases)
        if size > positions.get(chromosome, size):
            return True
    return False


def windows_of(
    peaks: dict[str, list[Peak]], sizes: dict[str, int], length: int, num_targets: int
) -> tuple[list[tuple[str, int]], np.ndarray]:
    """Return each window's chromosome and start, and a [windows, targets] array with 1 where it has a peak."""
    windows: dict[tuple[str, int], int] = defaultdict(int)  # those that a chromosome's end pushes together are one
    for name, own_peaks in peaks.items():
        for middle, bits in merge(own_peaks, length):
            windows[name, max(0, min(middle - length // 2, sizes[name] - length))] |= bits
    packed = b"".join(bits.to_bytes(num_targets // 8 + 1, "little") for bits in windows.values())
    rows = np.frombuffer(packed, np.uint8).reshape(len(windows), -1)
    return list(windows), np.unpackbits(rows, axis=1, count=num_targets, bitorder="little")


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
