"""Tell genes from the other features of a matrix: antibodies, sample tags, peaks, and counts of unassigned reads."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from workbench.families.cells.worker.counts import Counts, listing
from workbench.families.cells.worker.readers.names import cell_likeness
from workbench.units import counted

EXPRESSION = "Gene Expression"
EXPRESSION_TYPES = {"gene expression", "gex", "rna", "mrna", ""}
OTHER_TYPES = {"antibody capture", "antibody", "adt", "ab", "abseq", "protein", "prot", "hto", "atac", "peaks"}
# How BD Rhapsody, BioLegend, CITE-seq-Count and Cell Ranger mark features in their names, and 10x's type for each.
MARKS = re.compile(
    r"(?P<tag>(?i:[\W_]stAbO$|^hashtag|^sample.?tag|(^|[\W_])HTO([\W_]|\d|$)|^CMO\d{3}$))"
    r"|(?P<antibody>(?i:[\W_](pAbO|ADT|AbSeq|prot)$|TotalSeq|^(ADT|CITE|prot)_|\(Ab\)$|^anti.(human|mouse|CD\d))"
    r"|^A[bB]_|_A[bB]$|^ADT[-.:]|^CD\w+_protein$)"
    r"|(?P<peak>^(chr\w+[:_-]|[\w.]+:)\d+[_-]\d+$)"
)
TYPES = {"tag": "Multiplexing Capture", "antibody": "Antibody Capture", "peak": "Peaks"}
# HTSeq's, STAR's and featureCounts' counts of the reads that went to no gene. R puts an X before a name with __.
UNASSIGNED = re.compile(
    r"X?__\w+|no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|Unassigned_\w+"
)


def feature_types(columns: Iterable[Sequence[object]]) -> list[str] | None:
    """Return each feature's type, if one of these columns has types. Biotypes, such as lncRNA, are none."""
    for column in columns:
        words = {
            value: " ".join(re.findall(r"[^\W_]+", value.lower())) if isinstance(value, str) else ""
            for value in set(column)
        }
        found = set(words.values())
        if "gene expression" in found or (found & OTHER_TYPES and found <= EXPRESSION_TYPES | OTHER_TYPES):
            return [EXPRESSION if words.get(value, "") in EXPRESSION_TYPES else str(value) for value in column]
    return None


def mark_other_features(counts: Counts) -> None:
    """Give a type to the features whose names show one. Beside genes, they are dropped as the counts are prepared."""
    marks = {name: str(found.lastgroup) for name in counts.genes if (found := MARKS.search(name))}
    unmarked = [name for name in counts.genes if name not in marks]
    has_genes = len(unmarked) > len(marks) / 10 or cell_likeness(unmarked) < 0  # a few may be controls, such as IgG1
    if marks and has_genes:
        declared = zip(counts.genes, counts.kinds or [EXPRESSION] * len(counts.genes), strict=True)
        counts.kinds = [
            TYPES[marks[name]] if name in marks and type_ == EXPRESSION else type_ for name, type_ in declared
        ]
        counts.notes.append(f"has features whose names show that they are no genes: {listing(list(marks))}")


def leave_out_unassigned(counts: Counts) -> None:
    if found := list(filter(UNASSIGNED.fullmatch, counts.genes)):
        counts.keep_genes(~np.isin(counts.genes, found))
        counts.notes.append(f"left out {counted(len(found), 'count')} of reads with no gene: {listing(found)}")
