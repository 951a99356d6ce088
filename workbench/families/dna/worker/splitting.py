"""Give each sequence its split, so that none is a copy of one in another split, or overlaps one.

`splits` is an array with TRAIN, VALID, TEST or LEFT_OUT for each sequence. Functions that take the import's `report`
add notes and warnings to it for the user. `relatives` says which sequences are copies of each other, or overlap.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.data.layout import SPLITS
from workbench.errors import InputError
from workbench.families.dna.worker.leakage import LEFT_OUT, TEST, TRAIN, VALID, Relatives
from workbench.families.dna.worker.readers.loci import Region, chromosome_key
from workbench.io.missing import is_missing
from workbench.io.source import Source
from workbench.io.worker.joins import Known, SideRows
from workbench.io.worker.splits import split_numbers
from workbench.store.files import Json
from workbench.units import counted

SHARES = {"valid": 0.1, "test": 0.1}  # of a random split, by default
MIN_TRAINING_TO_VALIDATE = 20  # with fewer training sequences, none is taken for validation


def from_table(source: Source, names: pa.Array, scratch: Path, report: Json) -> np.ndarray:
    """Take the splits from a table that has the sequences' names in one column."""
    side = SideRows(source, Known(names, "sequence"), scratch)
    joined = side.join(side.find_key())
    report["files"].append(joined.account("split"))
    return from_columns(list(joined.labels(joined.rows_of(names)).values()), source["label"], report)


def from_columns(columns: list[pa.Array], label: str, report: Json) -> np.ndarray:
    """Take the splits from the column that gives a split to the most sequences."""
    splits = max(map(split_numbers, columns), key=lambda numbers: int((numbers >= 0).sum()), default=None)
    if splits is None or (splits < 0).all():
        raise InputError(f"{label} has no column that says train, valid or test.")
    if count := int((splits < 0).sum()):
        report["warnings"].append(f"{label} gives no split to {counted(count, 'sequence')}, which will not be used.")
    return splits


def by_chromosome(
    rule: dict[str, list[str]], headers: list[str], regions: list[Region | None], listed: pa.Array | None, report: Json
) -> np.ndarray:
    """Hold out the chromosomes that `rule` lists for each split, and train on the rest.

    A sequence's chromosome is that in `listed`, a table's column, or else its region's, or the start of its header.
    """
    starts = (chromosome_key(header.partition(":")[0]) for header in headers)
    chromosomes = [region.chromosome if region else start for region, start in zip(regions, starts, strict=True)]
    if listed:
        chromosomes = list(map(chromosome_key, listed.to_pylist()))
    present, held_out = dict.fromkeys(chromosomes), {}
    for name, split in [(name, key) for key, names in rule.items() for name in names]:
        if chromosome_key(name) in held_out:
            raise InputError(f"split= names {name!r} twice. Give it to one split.")
        if chromosome_key(name) not in present:
            raise InputError(
                f"split= names {name!r}, and no sequence lies on it. Some are {list(present)[:8]}. If these do not say "
                "where a sequence lies, put a locus such as chr1:100-700 in each header, or add a column chrom."
            )
        held_out[chromosome_key(name)] = SPLITS.index(split)
    splits = np.array([held_out.get(chromosome, TRAIN) for chromosome in chromosomes], np.int8)
    if listed:
        unknown = [row for row, chromosome in enumerate(chromosomes) if is_missing(chromosome)]
    else:
        bare = (row for row, region in enumerate(regions) if not region and ":" not in headers[row])
        unknown = [row for row in bare if splits[row] == TRAIN] if any(regions) else []
    if unknown:
        splits[unknown] = LEFT_OUT  # they may lie on a held-out chromosome
        report["warnings"].append(
            f"Left out {counted(len(unknown), 'sequence')} whose chromosome is not known, such as "
            f"{headers[unknown[0]]!r}. To use them, give each a locus such as chr1:100-700."
        )
    return splits


def without_leakage(
    given: np.ndarray | None, shares: dict[str, float], relatives: Relatives, report: Json
) -> np.ndarray:
    """Return the given splits, or draw some. If none is for validation, a tenth of the training sequences is."""
    splits = _at_random(relatives, shares, report) if given is None else _as_given(given, relatives, report)
    num_left_out = 0 if given is None else int((splits == LEFT_OUT).sum())  # of which the user has been warned
    num_training = int((splits == TRAIN).sum())
    if VALID not in splits and num_training >= MIN_TRAINING_TO_VALIDATE:
        drawn = _hold_out(splits, {VALID: num_training // 10}, relatives)
        if VALID in drawn and 2 * (drawn == TRAIN).sum() >= num_training:
            report["notes"].append("There was no validation split, so a tenth of the training sequences became one.")
            splits = drawn
    if count := int((splits == LEFT_OUT).sum()) - num_left_out:
        report["notes"].append(f"Left out {counted(count, 'sequence')} that would overlap those of another split.")
    return splits


def _as_given(splits: np.ndarray, relatives: Relatives, report: Json) -> np.ndarray:
    """Keep the user's split, but leave out the validation and test sequences that an earlier split leaks."""
    kept = relatives.without_leaks(splits, (TRAIN, VALID, TEST))
    for split, earlier in ((VALID, "training"), (TEST, "training or validation")):
        num_given, num_kept = int((splits == split).sum()), int((kept == split).sum())
        leak = f"is a copy of a {earlier} sequence, on either strand, or overlaps one"
        if num_given and not num_kept:
            problem = f"Every {SPLITS[split]!r} sequence {leak}, so none can evaluate a model."
            raise InputError(f"{problem} Pass split={SHARES} for a split without this leakage.")
        if num_kept < num_given:
            left_out = f"Left out {num_given - num_kept:,} of the {num_given:,} {SPLITS[split]!r} sequences"
            report["warnings"].append(f"{left_out}, since each {leak}.")
    return kept


def _at_random(relatives: Relatives, shares: dict[str, float], report: Json) -> np.ndarray:
    """Draw a split with about these shares of validation and test sequences."""
    wanted = {split: round(shares.get(SPLITS[split], 0) * relatives.count) for split in (VALID, TEST)}
    splits = _hold_out(np.full(relatives.count, TRAIN, np.int8), wanted, relatives)
    if empty := [split for split, count in {TRAIN: 1, **wanted}.items() if count and split not in splits]:
        raise InputError(
            f"So many of the {counted(relatives.count, 'sequence')} are copies of each other, or overlap, that "
            f"none is left for {SPLITS[empty[0]]!r} in a split without leakage. Add sequences from other places, or "
            'train on all of them with split={"valid": 0, "test": 0}.'
        )
    report["notes"].append("The split was drawn at random.")
    if relatives.groups.max() + 1 < relatives.count:
        report["notes"][-1] += " Copies, on either strand, and overlapping windows are in one split."
    return splits


def _hold_out(splits: np.ndarray, wanted: dict[int, int], relatives: Relatives) -> np.ndarray:
    """Move about the wanted number of training sequences to each split, in whole groups of relatives.

    Sliding windows chain into groups too large for that. Then a split takes one stretch of a chain, and the training
    windows that reach into it are left out.
    """
    splits = splits.copy()
    groups = relatives.groups
    shuffled_groups = np.random.default_rng(0).permutation(groups.max() + 1)
    for split, count in wanted.items():
        sizes = np.bincount(groups[splits == TRAIN], minlength=len(shuffled_groups))
        taken, remaining = [], count
        for group in shuffled_groups[sizes[shuffled_groups] > 0]:
            if remaining <= 0:
                break
            if sizes[group] <= 2 * remaining:  # a larger group would take the total further from `count`
                taken.append(group)
                remaining -= sizes[group]
        splits[(splits == TRAIN) & np.isin(groups, taken)] = split
    for split, count in wanted.items():
        shortfall = count - int((splits == split).sum())
        if shortfall > count / 2:
            windows = relatives.chained[splits[relatives.chained] == TRAIN]
            stretch = windows[:shortfall] if split == VALID else windows[-shortfall:]
            splits[stretch] = split
    return relatives.without_leaks(splits, (TEST, VALID, TRAIN))
