"""Find what stands among the genes or cells of a matrix without being one, where no known title gives it away."""

import re

import numpy as np
from scipy import sparse

from workbench.families.cells.worker.counts import Counts, listing
from workbench.families.cells.worker.readers.names import CELL, COUNTER, GENE, is_odd
from workbench.units import counted

FEWEST_OTHERS = 5  # below this, values agree by chance
DEEPEST = 8  # from either end


def leave_out_counters(counts: Counts) -> None:
    is_counter = np.array([bool(COUNTER.fullmatch(gene)) for gene in counts.genes], bool)
    if found := [counts.genes[index] for index in np.flatnonzero(is_counter)]:
        counts.keep_genes(~is_counter)
        counts.notes.append(f"left out {counted(len(found), 'count')} of reads with no gene: {listing(found)}")


def leave_out_strays(counts: Counts, label: str, cells_in: str) -> None:
    """Look at both ends of a table. What is certain is left out; what is doubtful stays, with a warning."""
    lines = ("row", "column") if cells_in == "rows" else ("column", "row")
    for noun, line in zip(("cell", "gene"), lines, strict=True):
        for step in (1, -1):
            place = min(step, 0)
            for _ in range(DEEPEST):
                names, matrix = (counts.cells, counts.matrix) if noun == "cell" else (counts.genes, counts.matrix.T)
                if len(names) < 2 or abs(place) >= len(names):
                    break
                reason, is_certain = _judge(matrix, names, place % len(names), noun)
                if not reason:
                    break
                if is_certain:
                    counts.notes.append(f"left out the {line} {names[place]!r}, which {reason}")
                    kept = np.arange(len(names)) != place % len(names)
                    (counts.keep_cells if noun == "cell" else counts.keep_genes)(kept)
                else:
                    counts.warnings.append(
                        f"The {line} {names[place]!r} of {label} was taken as a {noun}, but it {reason}. "
                        f"If it is not a {noun}, remove it from the table."
                    )
                    place += step


def _judge(matrix: sparse.sparray, names: list[str], index: int, noun: str) -> tuple[str, bool]:
    """Why this row may not be a cell or gene, if at all, and whether that is certain."""
    name, others = names[index], names[:index] + names[index + 1 :]
    own = (np.arange(len(names)) == index).astype(np.float32) @ matrix
    rest = matrix.sum(axis=0) - own
    is_large = len(others) >= FEWEST_OTHERS and np.count_nonzero(own) >= FEWEST_OTHERS and own.sum() >= 50
    is_known = CELL.search(name) or GENE.search(name)
    is_called_sum = re.search(r"\b(total|sum)", name, re.IGNORECASE)
    if (is_called_sum or (is_large and not is_known)) and own.any() and np.allclose(own, rest, rtol=1e-3):
        return "is the sum of the others", True
    if is_known:
        return "", False
    dwarfs = is_large and own.all() and np.mean(own >= rest) > 0.9
    if is_odd(name, others):
        if dwarfs:
            return "is named unlike the others and exceeds their sum", noun == "cell"
        return ("is named unlike the others", False) if own.any() else ("", False)
    if dwarfs and not re.search(r"\d", name):
        return "exceeds the sum of the others", False
    is_spelt_out = re.fullmatch(r"[^\W\d]{4,}([ .][^\W\d]+)*", name) and not name.isupper()
    if noun == "gene" and is_spelt_out and _are_labels(own):
        return "numbers the cells as clusters do", False
    return "", False


def _are_labels(values: np.ndarray) -> bool:
    """Whether they are 1, 2, 3 and so on, each several times. Counts that low would include zeros."""
    found, times = np.unique(values, return_counts=True)
    return len(found) > 1 and times.min() > 1 and np.array_equal(found, np.arange(1, len(found) + 1))
