"""Give each sequence its split, so that none is a copy of one in another split, or overlaps one.

`splits` is an array with TRAIN, VALID, TEST or LEFT_OUT for each sequence. Functions that take the import's `report`
add notes and warnings to it for the user. `relatives` says which sequences are copies of each other, or overlap.
"""

import numpy as np
import pyarrow as pa

from workbench.data.layout import SPLITS
from workbench.errors import InputError
from workbench.families.dna.worker.leakage import LEFT_OUT, TEST, TRAIN, VALID, Relatives
from workbench.families.dna.worker.readers.loci import chromosome_key, region_in
from workbench.io.worker.splits import split_numbers
from workbench.store.files import Json
from workbench.units import counted

SHARES = {"valid": 0.1, "test": 0.1}  # of a random split, by default
MIN_TRAINING_TO_VALIDATE = 20  # with fewer training sequences, none is taken for validation


def from_columns(columns: list[pa.Array], label: str, report: Json) -> np.ndarray:
    """Take the splits from the column that gives a split to the most sequences."""
    splits = max(map(split_numbers, columns), key=lambda numbers: int((numbers >= 0).sum()), default=None)
    if splits is None or (splits < 0).all():
        raise InputError(f"{label} has no column that says train, valid or test.")
    num_unassigned = int((splits < 0).sum())
    if num_unassigned:
        unassigned = counted(num_unassigned, "sequence")
        report["warnings"].append(f"{label} gives no split to {unassigned}, which will not be used.")
    return splits.copy()


def by_chromosome(rule: dict[str, list[str]], headers: list[str], listed: pa.Array | None, report: Json) -> np.ndarray:
    """Hold out the chromosomes that `rule` lists for each split, and train on the rest.

    listed: a table's column of chromosomes. Without one, each sequence's header must say where it lies.
    """
    regions = []
    if listed:
        chromosomes = list(map(chromosome_key, listed.to_pylist()))
    else:
        regions = list(map(region_in, headers))
        chromosomes = [
            region.chromosome if region else chromosome_key(header.partition(":")[0])
            for region, header in zip(regions, headers, strict=True)
        ]
    has_locations = bool(listed) or any(regions)
    held_out = _held_out_chromosomes(rule, chromosomes, headers, has_locations)
    splits = np.array([held_out.get(chromosome, TRAIN) for chromosome in chromosomes], np.int8)
    if not any(regions):
        return splits

    unlocated = [
        row
        for row, region in enumerate(regions)
        if not region and ":" not in headers[row] and chromosomes[row] not in held_out
    ]
    if unlocated:
        splits[unlocated] = LEFT_OUT  # they may lie on a held-out chromosome
        report["warnings"].append(
            f"Left out {counted(len(unlocated), 'sequence')} whose chromosome is not known, such as "
            f"{headers[unlocated[0]]!r}. To use them, put a locus such as chr1:100-700 in their headers."
        )
    return splits


def _held_out_chromosomes(
    rule: dict[str, list[str]], chromosomes: list[str], headers: list[str], has_locations: bool
) -> dict[str, int]:
    """Return the split of each chromosome that `rule` names. Each must be named once, and have a sequence."""
    present = dict.fromkeys(chromosomes)
    held_out: dict[str, int] = {}
    for split, names in rule.items():
        for name in names:
            chromosome = chromosome_key(name)
            if chromosome in held_out:
                raise InputError(f"split= names {name!r} twice. Give it to one split.")
            if chromosome not in present and has_locations:
                raise InputError(f"split= names {name!r}, and no sequence lies on it. Some are {list(present)[:30]}.")
            if chromosome not in present:
                raise InputError(
                    f"split= names {name!r}, and headers such as {headers[0]!r} do not say where a sequence "
                    "lies. Put a locus such as chr1:100-700 in each, or give the table of targets a column chrom."
                )
            held_out[chromosome] = SPLITS.index(split)
    return held_out


def as_given(splits: np.ndarray, relatives: Relatives, report: Json) -> np.ndarray:
    """Keep the user's split, but leave out the validation and test sequences that an earlier split leaks."""
    kept = relatives.without_leaks(splits, (TRAIN, VALID, TEST))
    for split, earlier in ((VALID, "training"), (TEST, "training or validation")):
        num_given = int((splits == split).sum())
        num_kept = int((kept == split).sum())
        if num_given and not num_kept:
            raise InputError(
                f"Every {SPLITS[split]!r} sequence is a copy of a {earlier} sequence, on either strand, or overlaps "
                f"one, so none can evaluate a model. Pass split={SHARES} for a split without this leakage."
            )
        if num_kept < num_given:
            report["warnings"].append(
                f"Left out {num_given - num_kept:,} of the {num_given:,} {SPLITS[split]!r} sequences, since each is a "
                f"copy of a {earlier} sequence, on either strand, or overlaps one."
            )
    return kept


def at_random(relatives: Relatives, shares: dict[str, float], report: Json) -> np.ndarray:
    """Draw a split with about these shares of validation and test sequences."""
    wanted = {split: round(shares.get(SPLITS[split], 0) * relatives.count) for split in (VALID, TEST)}
    splits = _hold_out(np.full(relatives.count, TRAIN, np.int8), wanted, relatives)
    required = [TRAIN, *(split for split, count in wanted.items() if count)]
    empty = [split for split in required if split not in splits]
    if empty:
        raise InputError(
            f"So many of the {counted(relatives.count, 'sequence')} are copies of each other, or overlap, that "
            f"none is left for {SPLITS[empty[0]]!r} in a split without leakage. Add sequences from other places, or "
            'train on all of them with split={"valid": 0, "test": 0}.'
        )
    note = "The split was drawn at random."
    num_groups = relatives.groups.max() + 1
    if num_groups < relatives.count:
        note += " Copies, on either strand, and overlapping windows are in one split."
    report["notes"].append(note)
    _report_left_out(int((splits == LEFT_OUT).sum()), report)
    return splits


def with_validation(splits: np.ndarray, relatives: Relatives, report: Json) -> np.ndarray:
    """If there is no validation split, make one of a tenth of the training sequences, if enough would remain."""
    num_training = int((splits == TRAIN).sum())
    if VALID in splits or num_training < MIN_TRAINING_TO_VALIDATE:
        return splits
    drawn = _hold_out(splits, {VALID: num_training // 10}, relatives)
    if VALID not in drawn or 2 * (drawn == TRAIN).sum() < num_training:
        return splits
    report["notes"].append("There was no validation split, so a tenth of the training sequences became one.")
    _report_left_out(int((drawn == LEFT_OUT).sum() - (splits == LEFT_OUT).sum()), report)
    return drawn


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
        chosen_groups = _groups_that_fill(count, shuffled_groups, sizes)
        splits[(splits == TRAIN) & np.isin(groups, chosen_groups)] = split
    for split, count in wanted.items():
        shortfall = count - int((splits == split).sum())
        if shortfall > count / 2:
            windows = relatives.chained[splits[relatives.chained] == TRAIN]
            stretch = windows[:shortfall] if split == VALID else windows[-shortfall:]
            splits[stretch] = split
    return relatives.without_leaks(splits, (TEST, VALID, TRAIN))


def _groups_that_fill(count: int, groups: np.ndarray, sizes: np.ndarray) -> list[int]:
    """Greedily pick groups whose sizes add up to about `count`. Skip any that would take the total further from it."""
    taken = []
    remaining = count
    for group in groups[sizes[groups] > 0]:
        if remaining <= 0:
            break
        if sizes[group] <= 2 * remaining:
            taken.append(group)
            remaining -= sizes[group]
    return taken


def _report_left_out(count: int, report: Json) -> None:
    if count:
        report["notes"].append(f"Left out {counted(count, 'sequence')} that would overlap those of another split.")
