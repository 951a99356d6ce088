"""From BED files of peaks to windows of one length, merged as Basset merges them."""

import heapq
from collections.abc import Iterator
from pathlib import Path

from workbench.data.worker.tables.streams import TextStream
from workbench.errors import InputError
from workbench.families.dna.worker.fasta import Genome
from workbench.files import Json

MOST_OVERLAP = 1 / 3  # of the length: 200 of Basset's 600 bases

Peak = tuple[int, int]  # its midpoint, and a bit for each target that has it


def read_peaks(files: list[Json], genome: Genome) -> tuple[dict[str, list[Peak]], list[int], dict[str, int]]:
    """The peaks on each chromosome, the number in each file, and the number on each chromosome that is unknown."""
    peaks: dict[str, list[Peak]] = {}
    counts, strays = [0] * len(files), dict[str, int]()
    for target, source in enumerate(files):
        for chromosome, start, stop in _intervals(source):
            counts[target] += 1
            if (name := genome.own_name(chromosome)) and start < genome.sizes[name]:
                peaks.setdefault(name, []).append(((start + stop) // 2, 1 << target))
            else:
                strays[chromosome] = strays.get(chromosome, 0) + 1
    if not peaks:
        raise InputError(
            f"No peak lies on {genome.label}: the BED files name {list(strays)[:3]}, and it has "
            f"{list(genome.sizes)[:3]}. Give the genome that the peaks were called on."
        )
    return peaks, counts, strays


def _intervals(source: Json) -> Iterator[tuple[str, int, int]]:
    for first, block in TextStream(Path(source["path"]), source["label"], None).blocks():
        for place, line in enumerate(block.decode().split("\n"), first):
            fields = line.split()
            if not fields or fields[0].startswith("#") or fields[0].lower() in ("track", "browser", "chrom"):
                continue
            has_numbers = len(fields) >= 3 and fields[1].isdigit() and fields[2].isdigit()
            if not has_numbers or int(fields[1]) > int(fields[2]):
                raise InputError(
                    f"{source['label']}, line {place:,} is not a chromosome, a start and an end: {line[:80]!r}. "
                    "Give a BED file."
                )
            yield fields[0], int(fields[1]), int(fields[2])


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
