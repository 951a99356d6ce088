"""Tell genes from the other features of a matrix: antibodies, sample tags, peaks, and counts of unassigned reads."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from workbench.families.cells.modalities import MARKS, OTHER_NAMES, PEAK, PROTEIN, words_of
from workbench.families.cells.worker.counts import Counts, listing
from workbench.families.cells.worker.readers.names import cell_likeness
from workbench.units import counted

EXPRESSION = "Gene Expression"
EXPRESSION_TYPES = {"gene expression", "gex", "rna", "mrna", ""}
OTHER_TYPES = {*OTHER_NAMES[PEAK], *OTHER_NAMES[PROTEIN], "hto"}
PLACE = re.compile(r"[\w.]+[:_-]\d{2,}[_-]\d{2,}")  # a few genes are named so too, but never all
MOST_CONTROLS = 20  # the features without a mark, such as IgG1, in a matrix without genes
TYPES = {"tag": "Multiplexing Capture", "antibody": "Antibody Capture", "peak": "Peaks"}
# HTSeq's, STAR's and featureCounts' counts of the reads that went to no gene. R puts an X before a name with __.
UNASSIGNED = re.compile(
    r"X?__\w+|no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|Unassigned_\w+"
)


def feature_types(columns: Iterable[Sequence[object]]) -> list[str] | None:
    """Return each feature's type, if one of these columns has types. Biotypes, such as lncRNA, are none."""
    for column in columns:
        words = {value: words_of(value) if isinstance(value, str) else "" for value in set(column)}
        found = set(words.values())
        if "gene expression" in found or (found & OTHER_TYPES and found <= EXPRESSION_TYPES | OTHER_TYPES):
            return [EXPRESSION if words.get(value, "") in EXPRESSION_TYPES else str(value) for value in column]
    return None


def mark_other_features(counts: Counts) -> None:
    """Give a type to the features whose names show one."""
    marks = {name: str(found.lastgroup) for name in counts.genes if (found := MARKS.search(name))}
    if all(map(PLACE.fullmatch, counts.genes)):
        marks = dict.fromkeys(counts.genes, "peak")
    unmarked = [name for name in counts.genes if name not in marks]
    has_genes = len(unmarked) > min(len(marks) / 10, MOST_CONTROLS) or cell_likeness(unmarked) < 0
    if not marks:
        return
    commonest = Counter(marks.values()).most_common(1)[0][0]
    before = counts.kinds
    undeclared = EXPRESSION if has_genes else TYPES[commonest]
    declared = zip(counts.genes, counts.kinds or [undeclared] * len(counts.genes), strict=True)
    # Sample tags are antibodies too, and are often declared as such.
    counts.kinds = [
        TYPES[marks[name]] if name in marks and (type_ in (EXPRESSION, undeclared) or marks[name] == "tag") else type_
        for name, type_ in declared
    ]
    if has_genes and counts.kinds != before:
        counts.notes.append(f"has features whose names show that they are no genes: {listing(list(marks))}")


def leave_out_unassigned(counts: Counts) -> None:
    if found := list(filter(UNASSIGNED.fullmatch, counts.genes)):
        counts.keep_genes(~np.isin(counts.genes, found))
        counts.notes.append(f"left out {counted(len(found), 'count')} of reads with no gene: {listing(found)}")
