"""Find the rows and columns that may be neither cells nor genes, and have the user settle them with `leave_out=`."""

import re

import numpy as np
from scipy import sparse

from workbench.errors import InputError, suggest
from workbench.families.cells.worker.counts import Counts, listing
from workbench.families.cells.worker.readers.names import is_cell_or_gene, is_named_unlike
from workbench.io.questions import Offer, Question
from workbench.io.worker.numbers import is_date
from workbench.io.worker.totals import is_sum, is_total_name

MIN_OTHERS = 5  # below this, values agree by chance
MAX_DEPTH = 8  # rows from either end
# Excel takes FEB2, MARCH1, APR3, SEPT2, OCT4, NOV1 and DEC1 for dates. R and pandas then add an X or a suffix.
MONTH = r"(?i:f[eé][bv]r?|m[aä]rs?|mrz|mrt|maa|a[pbv]r|se[pt]t?|o[ckut]t|nov|d[eéi][cz])\.?"
AS_DATE = re.compile(rf"(X?\d\d?[-./ ]+{MONTH}|{MONTH}[-./ ]0\d|(?=[A-Z][a-z]){MONTH}[-./ ]\d\d)([-./ _(]+\d+\)?)*")
FROM_EXCEL = (
    "Excel has turned gene symbols such as MARCH1 and SEPT2 into dates: {}. That cannot be undone, since 1-Mar stands "
    "for both MARCH1 and MARC1. If you can, give a file that Excel has not saved."
)
SERIAL_DAYS = range(36_526, 55_000)  # how Excel stores the dates from 2000 to 2050


def check_ends(counts: Counts) -> None:
    """Look at the first and last cells and genes of a table. Leave out totals, and record what is in doubt."""
    counts.keep_cells(_check_axis(counts, counts.cells, counts.matrix, "cell"))
    counts.keep_genes(_check_axis(counts, counts.genes, counts.matrix.T, "gene"))


def _check_axis(counts: Counts, names: list[str], matrix: sparse.sparray, noun: str) -> np.ndarray:
    """Return a mask of the matrix's rows to keep. From each end, stop at the first row that is ordinary."""
    is_kept = np.ones(len(names), bool)
    for indices in (range(len(names)), range(len(names))[::-1]):
        for index in indices[:MAX_DEPTH]:
            is_other = is_kept & (np.arange(len(names)) != index)
            if not is_kept[index] or not is_other.any():
                break
            values, sums = matrix[[index]].toarray()[0], is_other.astype(np.float32) @ matrix
            others = [names[other] for other in np.flatnonzero(is_other)[:1000]]
            reason, is_certain = _judge(names[index], values, others, sums, noun)
            if not reason:
                break
            if is_certain:
                is_kept[index] = False
                counts.notes.append(f"left out {names[index]!r}, which {reason}")
            else:
                counts.doubts[names[index]] = f"{names[index]!r} stands among the {noun}s, but it {reason}."
    return is_kept


def _judge(name: str, values: np.ndarray, others: list[str], sums: np.ndarray, noun: str) -> tuple[str, bool]:
    """Return why a row may be no cell or gene, or "", and whether that is certain. `sums` are of the other rows."""
    if is_cell_or_gene(name) or not values.any():
        return "", False
    is_large = len(others) >= MIN_OTHERS and np.count_nonzero(values) >= MIN_OTHERS and values.sum() >= 50
    if (is_total_name(name) or is_large) and is_sum(values, sums):
        return "is the sum of the others", True
    exceeds_sum = is_large and values.all() and np.mean(values >= sums) > 0.9
    if is_named_unlike(name, others):
        if exceeds_sum:  # a gene can, such as haemoglobin in red blood cells
            return "is named unlike the others and exceeds their sum", noun == "cell"
        return "is named unlike the others", False
    if exceeds_sum and not re.search(r"\d", name):
        return "exceeds the sum of the others", False
    is_word = re.fullmatch(r"[^\W\d]{4,}([ .][^\W\d]+)*", name) and not name.isupper()
    found, times = np.unique(values, return_counts=True)
    if noun == "gene" and is_word and len(found) > 1 and times.min() > 1 and (found == np.arange(len(found)) + 1).all():
        return "numbers the cells 1, 2 and so on, as clusters do", False  # counts that low would include zeros
    return "", False


def _excel_dates(genes: list[str]) -> list[str]:
    """Return the names that are dates, such as 1-Mar, 2020-03-01, or 43891 where no other number names a gene."""
    numbers = {gene: int(found[1]) for gene in genes if (found := re.fullmatch(r"X?(\d{1,9})([.-]\d)?", gene))}
    are_days = len(numbers) < len(genes) / 2 and all(number in SERIAL_DAYS for number in numbers.values())
    return [gene for gene in genes if AS_DATE.fullmatch(gene) or is_date(gene) or (are_days and gene in numbers)]


def settle(counts: Counts, leave_out: list[str] | None, label: str) -> None:
    """Leave out the names that the user gave. Without that argument, ask about all that are in doubt at once."""
    present = {*counts.cells, *counts.genes}
    if unknown := [name for name in leave_out or () if name not in present]:
        hint = suggest(unknown[0], [*counts.genes, *counts.cells])
        raise InputError(f"leave_out= has {unknown[0]!r}, which is not among the cells or genes of {label}. {hint}")
    if leave_out:
        counts.keep_cells(~np.isin(counts.cells, leave_out))
        counts.keep_genes(~np.isin(counts.genes, leave_out))
        counts.notes.append(f"Left out {listing(leave_out)}, by leave_out=.")
    elif leave_out is None:
        dates = _excel_dates(counts.genes)
        doubts = {name: doubt for name, doubt in counts.doubts.items() if name in present}
        doubts |= dict.fromkeys(dates, FROM_EXCEL.format(listing(dates)))
        if doubts:
            offers = [Offer("leave them out", {"leave_out": list(doubts)}), Offer("keep them", {"leave_out": []})]
            raise Question(" ".join([f"{label} has names that are in doubt.", *dict.fromkeys(doubts.values())]), offers)
