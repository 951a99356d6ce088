"""Give each sequence its split, so that none is a copy of one in another split, or overlaps one."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.data.layout import SPLITS
from workbench.errors import InputError
from workbench.families.dna.worker.leakage import LEFT_OUT, TEST, TRAIN, VALID, Relatives
from workbench.families.dna.worker.readers.loci import chromosome_key, region_in
from workbench.io.worker.keyed import read_keyed
from workbench.io.worker.splits import split_numbers
from workbench.io.worker.text import TextOptions
from workbench.store.files import Json
from workbench.units import counted

SHARES = {"valid": 0.1, "test": 0.1}
FEWEST_TO_VALIDATE = 20


def from_table(source: Json, names: pa.Array, encoding: str | None, scratch: Path, report: Json) -> np.ndarray:
    keyed = read_keyed(source, names, "the sequences", scratch, TextOptions(encoding=encoding))
    report["files"].append(keyed.account("split", []))
    report["warnings"] += keyed.table.warnings()
    return from_columns(list(keyed.labels(keyed.rows_of(names)).values()), source["label"], report)


def from_columns(columns: list[pa.Array], label: str, report: Json) -> np.ndarray:
    """By the column that places the most."""
    splits = max(map(split_numbers, columns), key=lambda own: int((own >= 0).sum()), default=np.full(1, -1))
    if (splits < 0).all():
        raise InputError(f"{label} has no column that says train, valid or test.")
    if unplaced := int((splits < 0).sum()):
        report["warnings"].append(f"{label} gives no split to {counted(unplaced, 'sequence')}, which will not be used.")
    return splits.copy()


def by_chromosome(rule: dict[str, list[str]], headers: list[str], listed: pa.Array | None, report: Json) -> np.ndarray:
    """`listed` is a table's column of chromosomes. Without one, the headers must say."""
    regions = [] if listed else list(map(region_in, headers))
    keys = list(map(chromosome_key, listed.to_pylist())) if listed else []
    keys += [r.chromosome if r else chromosome_key(h.partition(":")[0]) for r, h in zip(regions, headers, strict=False)]
    present, chosen = dict.fromkeys(keys), dict[str, int]()
    for split, chromosomes in rule.items():
        for chromosome in chromosomes:
            if (key := chromosome_key(chromosome)) in chosen:
                raise InputError(f"split= names {chromosome!r} twice. Give it to one split.")
            if key not in present and (listed or any(regions)):
                raise InputError(
                    f"split= names {chromosome!r}, and no sequence lies on it. Some are {[*present][:30]}."
                )
            if key not in present:
                raise InputError(
                    f"split= names {chromosome!r}, and headers such as {headers[0]!r} do not say where a sequence "
                    "lies. Put a place such as chr1:100-700 in each, or give the table of targets a column chrom."
                )
            chosen[key] = SPLITS.index(split)
    splits = np.array([chosen.get(key, TRAIN) for key in keys], np.int8)
    unplaced = [row for row, region in enumerate(regions) if not region and ":" not in headers[row]]
    if any(regions) and (unplaced := [row for row in unplaced if keys[row] not in chosen]):
        splits[unplaced] = LEFT_OUT  # they may lie on a held-out chromosome
        report["warnings"].append(
            f"Left out {counted(len(unplaced), 'sequence')} whose chromosome is not known, such as "
            f"{headers[unplaced[0]]!r}. To use them, put a place such as chr1:100-700 in their headers."
        )
    return splits


def as_given(splits: np.ndarray, relatives: Relatives, report: Json) -> np.ndarray:
    """The user's split, less the sequences of a later split that an earlier one gives away."""
    kept = relatives.without_leaks(splits, (TRAIN, VALID, TEST))
    for split, earlier in ((VALID, "training"), (TEST, "training or validation")):
        before, after = int((splits == split).sum()), int((kept == split).sum())
        if before and not after:
            raise InputError(
                f"Every {SPLITS[split]!r} sequence is a copy of a {earlier} sequence, on either strand, or overlaps "
                f"one, so none can judge a model. Pass split={SHARES} for a split without this leakage."
            )
        if after < before:
            report["warnings"].append(
                f"Left out {before - after:,} of the {before:,} {SPLITS[split]!r} sequences, since each is a copy of a "
                f"{earlier} sequence, on either strand, or overlaps one."
            )
    return kept


def at_random(relatives: Relatives, shares: dict[str, float], report: Json) -> np.ndarray:
    wanted = {split: round(shares.get(SPLITS[split], 0) * relatives.count) for split in (VALID, TEST)}
    splits = _hold_out(np.full(relatives.count, TRAIN, np.int8), wanted, relatives)
    for split in (TRAIN, *(split for split, count in wanted.items() if count)):
        if split not in splits:
            raise InputError(
                f"So many of the {counted(relatives.count, 'sequence')} are copies of each other, or overlap, that "
                f"none is left for {SPLITS[split]!r} in a split without leakage. Add sequences from other places, or "
                'train on all of them with split={"valid": 0, "test": 0}.'
            )
    has_relatives = relatives.groups.max() + 1 < relatives.count
    together = " Copies, on either strand, and overlapping windows are in one split." * bool(has_relatives)
    report["notes"].append(f"The split was drawn at random.{together}")
    _report_cuts(int((splits == LEFT_OUT).sum()), report)
    return splits


def with_validation(splits: np.ndarray, relatives: Relatives, report: Json) -> np.ndarray:
    """If there is no validation split, a tenth of the training sequences becomes one, where they can spare it."""
    training = int((splits == TRAIN).sum())
    if VALID in splits or training < FEWEST_TO_VALIDATE:
        return splits
    drawn = _hold_out(splits, {VALID: training // 10}, relatives)
    if VALID not in drawn or 2 * (drawn == TRAIN).sum() < training:
        return splits
    report["notes"].append("There was no validation split, so a tenth of the training sequences became one.")
    _report_cuts(int((drawn == LEFT_OUT).sum() - (splits == LEFT_OUT).sum()), report)
    return drawn


def _hold_out(splits: np.ndarray, wanted: dict[int, int], relatives: Relatives) -> np.ndarray:
    """Move about the wanted number of training sequences to each split, in whole groups of relatives.

    Sliding windows chain into groups too large for that. Then a split takes one stretch of a chain, and the training
    windows that reach into it are left out.
    """
    splits, groups = splits.copy(), relatives.groups
    shuffled = np.random.default_rng(0).permutation(groups.max() + 1)
    for split, count in wanted.items():
        sizes = np.bincount(groups[splits == TRAIN], minlength=len(shuffled))
        splits[(splits == TRAIN) & np.isin(groups, _groups_that_fill(count, shuffled, sizes))] = split
    for split, count in wanted.items():
        if (lacking := count - int((splits == split).sum())) > count / 2:
            windows = relatives.chained[splits[relatives.chained] == TRAIN]
            splits[windows[:lacking] if split == VALID else windows[-lacking:]] = split
    return relatives.without_leaks(splits, (TEST, VALID, TRAIN))


def _groups_that_fill(count: int, shuffled: np.ndarray, sizes: np.ndarray) -> list[int]:
    """In this order, each group that leaves the total no further from `count`."""
    taken = []
    for group in shuffled[sizes[shuffled] > 0]:
        if count <= 0:
            break
        if sizes[group] <= 2 * count:
            taken.append(group)
            count -= sizes[group]
    return taken


def _report_cuts(count: int, report: Json) -> None:
    if count:
        report["notes"].append(f"Left out {counted(count, 'sequence')} that would overlap those of another split.")
