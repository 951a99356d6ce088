"""Tables that measure each cell in several ways, of which `layer=` chooses one, or that hold the results of a test."""

import re

import numpy as np
from scipy import sparse

from workbench.errors import InputError
from workbench.families.cells.inputs import ENDINGS, STRANDS
from workbench.families.cells.worker.counts import Counts, listing
from workbench.families.cells.worker.readers.layout import Layout
from workbench.io.questions import Offer, Question
from workbench.store.files import Json

UNIT = re.compile(  # its group is any unit but plain counts. The GDC's files have one for each strand
    r"(?i)([fr]pkm|(?<![a-z])[tcr]pm(?![a-z\d])|^unstranded$|^stranded_(?:first|second)$)"
    r"|(?<![a-z])(?:raw|read|expected)?[ ._]?counts?(?![a-z])"
)
FOLD_CHANGE = re.compile(r"(?i)log.?2?.?(fc|fold)|fold.?change")
P_VALUE = re.compile(r"(?i)(?<![a-z])([pq].?val(ue)?s?|p.?adj(ust)?|fdr)(?![a-z])")
STATISTIC = re.compile(rf"(?i){FOLD_CHANGE.pattern[4:]}|{P_VALUE.pattern[4:]}|lfcse|mean|aveexpr|logcpm|^pct|stat$")
MIN_GENES, MIN_SHARE = 5, 0.25  # fewer values, or fewer cells, may be whole numbers by chance


def keep_one_measure(counts: Counts, layout: Layout, options: Json) -> None:
    """If the cells are measured in several units, such as counts and FPKM, keep those that `layer=` names."""
    layer, units = options["layer"], _units_of(counts, has_batches=bool(options["batch"] or "reference" in options))
    found = sorted(set(units.tolist()), key=lambda unit: (unit != "counts", unit.endswith("m"), unit))
    if len(found) == 1 and layer not in (None, "all", *found):
        raise InputError(f"layer={layer!r} does not apply to {layout.label}, which has one measure. Leave it out.")
    if len(found) == 1 or layer == "all":
        return
    if layer not in found:
        examples = {unit: counts.cells[np.argmax(units == unit)] for unit in found[:3]}
        offers = [Offer(f"only the {unit}, as in {name!r}", {"layer": unit}) for unit, name in examples.items()]
        offers.append(Offer("each of them is a cell of its own", {"layer": "all"}))
        raise Question(f"{layout.label} has several measures side by side: {', '.join(found)}.", offers, layout.top)
    counts.keep_cells(units == layer)
    counts.cells = [UNIT.sub("", name).strip(" ._-:()[]") or name for name in counts.cells]
    counts.notes.append(f"took only the {layer}")


def _units_of(counts: Counts, has_batches: bool) -> np.ndarray:
    """Return each cell's unit: by its name, or else by whether its values are whole."""
    matrix = counts.matrix
    units = np.array(
        [found[1].lower() if found and found[1] else "counts" for found in map(UNIT.search, counts.cells)], object
    )
    has_fractions = sparse.csr_array((matrix.data % 1, matrix.indices, matrix.indptr), matrix.shape).sum(axis=1) > 0
    are_fractions = (units == "counts") & has_fractions
    are_whole = (units == "counts") & ~has_fractions & (np.diff(matrix.indptr) >= MIN_GENES)
    if not has_batches and min(are_fractions.mean(), are_whole.mean()) >= MIN_SHARE:  # batches may differ in scale
        units[are_fractions] = "fractions"
    return units


def is_from_star(layout: Layout) -> bool:
    """Return whether it is a ReadsPerGene.out.tab, or one with a header added, whose N_unmapped is the same thrice."""
    unmapped = [{row[index] for index in layout.numbers} for row in layout.top[:6] if "N_unmapped" in row[:2]]
    if any(layout.header):
        return len(layout.numbers) == 3 and list(map(len, unmapped)) == [1]
    return len(layout.numbers) == 3 and bool(unmapped or "ReadsPerGene" in layout.label)


def one_strand(counts: Counts, layout: Layout, layer: str | None) -> Counts:
    """Return the one of STAR's three columns that `layer` names, as the counts of one cell."""
    if layer not in STRANDS:
        _, forward, reverse = counts.matrix.sum(axis=1)
        offers = [
            Offer("column 2: reads from either strand, as Smart-seq2 gives", {"layer": "unstranded"}),
            Offer("column 3: the first read is from the gene's strand", {"layer": "forward"}),
            Offer("column 4: the first read is from the opposite strand", {"layer": "reverse"}),
        ]
        if max(forward, reverse) > 3 * min(forward, reverse):
            offers.insert(0, offers.pop(1 if forward > reverse else 2))
        problem = (
            f"{layout.label} is STAR's count of one sample, in three ways, and the library's strandedness decides "
            "which is right. For several cells, give a list of such files. If these are three cells, add a header."
        )
        raise Question(problem, offers, layout.top)
    name = "cell1" if layout.label.startswith("ReadsPerGene") else ENDINGS.sub("", layout.label)
    return Counts(counts.matrix[[STRANDS.index(layer)]], [name], counts.genes, f"STAR's counts of genes, {layer}")


def set_aside_statistics(layout: Layout) -> None:
    """If the table has fold changes and p-values, as DESeq2, edgeR and limma write them, count only its samples."""
    header = layout.header
    if not any(map(FOLD_CHANGE.search, header)) or not any(map(P_VALUE.search, header)):
        return
    statistics = {index for index, name in enumerate(header) if STATISTIC.search(name)}
    statistics |= {
        index for index, name in enumerate(header) if name in ("t", "B", "F", "LR") and index - 1 in statistics
    }
    layout.numbers = [index for index in layout.numbers if index not in statistics]
    if len(layout.numbers) <= 2:  # no test has so few samples, so these are statistics too
        raise InputError(
            f"{layout.label} holds the results of a test, in {listing([header[i] for i in sorted(statistics)])}, and "
            "no counts. Give the table of counts that was tested, such as counts(dds) in DESeq2."
        )
