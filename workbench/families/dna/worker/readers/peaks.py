"""From BED files of peaks to windows of one length, merged as Basset merges them."""

import heapq
import re
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

from workbench.errors import InputError
from workbench.families.dna.calls import PEAK_SUFFIXES
from workbench.families.dna.worker.readers import fasta
from workbench.families.dna.worker.readers.bed import PeakFile
from workbench.families.dna.worker.readers.genome import Genome
from workbench.families.dna.worker.readers.loci import chromosome_key
from workbench.io.questions import Offer, Question
from workbench.io.worker.account import file_account
from workbench.io.worker.streams import TextStream
from workbench.store.files import Json
from workbench.units import counted

MOST_OVERLAP = 1 / 3  # of the length: 200 of Basset's 600 bases

Peak = tuple[int, int]  # its midpoint, and a bit for each target that has it


def read_peaks(
    files: list[Json], genome: Genome, encoding: str | None, scratch: Path, report: Json
) -> dict[str, list[Peak]]:
    """The peaks on each chromosome."""
    peaks: dict[str, list[Peak]] = {}
    own_name, unknown, beyond = cache(genome.own_name), Counter[str](), Counter[str]()
    for target, source in enumerate(files):
        file, count = PeakFile(source, encoding, scratch, own_name), 0
        for chromosome, start, stop in file.intervals():
            count += 1
            if (name := own_name(chromosome)) and start < genome.sizes[name]:
                peaks.setdefault(name, []).append(((start + stop) // 2, 1 << target))
            else:
                (beyond if name else unknown)[chromosome] += 1
        report["files"].append(file_account("peaks", file.label, count, file.form, file.notes))
        report["warnings"] += file.warnings()
    strays = unknown + beyond
    reason = "".join(f" Note that {why}." for why in list(filter(None, map(genome.other_version, unknown)))[:1])
    if not peaks and not strays:
        raise InputError(f"{files[0]['label']} lists no peaks. Each line needs a chromosome, a start and an end.")
    if not peaks:
        where = f"name {list(unknown)[:3]}" if unknown else "lie beyond its chromosomes' ends"
        raise InputError(
            f"No peak lies on {genome.label}: the BED files {where}, and it has {list(genome.sizes)[:3]}. Give the "
            f"genome that the peaks were called on.{reason}"
        )
    if strays:
        left_out = f"Left out {counted(strays.total(), 'peak')} that {genome.label} has no place for"
        report["warnings"].append(f"{left_out}, on {list(strays)[:5]}.{reason}")
    return peaks


def refuse_peaks_as_table(table: Json, source: Json, encoding: str | None, scratch: Path) -> None:
    """A table whose rows are intervals on the source's records holds peaks, and so its target needs a name."""
    rows = []
    with suppress(InputError):  # it is no BED file
        rows = PeakFile(table, encoding, scratch, lambda name: False).first_intervals
    names = {chromosome_key(name): start for name, start, _ in rows}
    is_named_so = re.search(rf"(?i)\.({PEAK_SUFFIXES})(\.\w?z\w*)?$", table["label"])
    are_peaks = (
        rows and all(end > start for _, start, end in rows) and (is_named_so or 2 * len(names) <= len(set(rows)))
    )
    if are_peaks and _reaches(fasta.text_of(source, encoding), names):
        problem = (
            f"{table['label']} lists intervals on the chromosomes of {source['label']}, and peaks need a target's "
            "name. To predict the table's own columns instead, cut its sequences out with bedtools getfasta, and "
            "give those as the source."
        )
        named = {table["label"].partition(".")[0]: table["as_given"]}
        offers = [] if "form" in table else [Offer("its peaks, as one target", {"targets": named})]
        remedy = "" if offers else ' For its peaks, pass targets={"name": frame}.'
        raise Question(problem + remedy, offers, [list(map(str, row)) for row in rows])


def _reaches(stream: TextStream, places: dict[str, int]) -> bool:
    """Whether a FASTA file has one of these chromosomes, and it goes on past the given position."""
    name, size = "", 0
    for more, started in fasta.stretches(stream):
        sizes = [(name, size + len(more)), *((chromosome_key(h.partition(" ")[0]), len(b)) for h, b in started)]
        if any(length > places.get(own, length) for own, length in sizes):
            return True
        name, size = sizes[-1]
    return False


def merge(peaks: list[Peak], length: int) -> list[Peak]:
    """Join the nearest two, at a midpoint weighted by their targets, until no windows overlap by too much."""
    kept: list[Peak | None] = list(ordered := sorted(peaks))
    before, after = list(range(-1, len(kept) - 1)), list(range(1, len(kept) + 1))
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
