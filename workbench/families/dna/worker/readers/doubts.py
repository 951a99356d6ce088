"""Ask which columns are to be predicted, where a table has some that may be bookkeeping, or may be classes."""

import re

import numpy as np

from workbench.families.dna.worker.readers import loci
from workbench.families.dna.worker.readers.columns import CLASS_NAMES, COORDINATE_NAMES, ID_NAMES, Columns
from workbench.io.questions import Offer, Question

# Both match a whole name, as `name_key` gives it, so that liver_rep1 and fold_change are targets.
GROUPINGS = re.compile(
    r"(cv|k|outer|inner|test|val|valid|data)?(fold|split|partition|batch|rep|replicate|plate|lane|shard|chunk)"
    r"(id|idx|index|num|number|no)?|cv|(is|in)?(train|val|valid|test|holdout|heldout)(set)?"
)
STATISTICS = re.compile(
    r".*(lfcse|stderr|stdev|pvalue|padj)|(neg)?(log10)?(adj)?[pq](val|value|adj)|fdr|s[de]"
    r"|gc(content|fraction|percent)?|\d+(pct|num)[a-z]+|\d+seqlen"  # the last two are from bedtools nuc
)
POSITION_WORDS = loci.START_NAMES | loci.END_NAMES | loci.WIDTH_NAMES | {"pos", "position", "summit", "offset"}
ID_ENDING = re.compile(r"(?i:[\W_](id|idx|index))$|[a-z]I[Dd]$")
AMOUNT_WORDS = {"count", "counts", "reads", "n", "num", "number", "score", "level", "signal", "depth", "coverage"}
AMOUNT_WORDS |= {"activity", "expression", "amount", "value", "strength", "sites", "copies"}
MOST_NUMBERED_CLASSES = 20  # under a name that does not say that they are classes


def check_targets_are_clear(columns: Columns, values: np.ndarray, classes: list[int]) -> None:
    """Raise a Question unless the targets are plainly all the columns of numbers, or one column of classes.

    values: those of `columns.numbers`, for all sequences.
    classes: the columns of text that may name classes.
    """
    by_column = dict(zip(columns.numbers, values.T, strict=True))
    bookkeeping = [index for index in by_column if _may_be_bookkeeping(columns, index, by_column[index])]
    measured = [index for index in by_column if index not in bookkeeping]
    numbered = [index for index in measured if _may_be_classes(columns, index, by_column[index], len(measured) == 1)]
    plain = [index for index in measured if index not in numbered]

    problems = []
    if numbered:
        problems.append(f"the whole numbers in {columns.describe(*numbered)} may be classes or amounts")
    if bookkeeping:
        problems.append(f"the numbers in {columns.describe(*bookkeeping)} may not be meant as targets")
    if len(classes) > 1 or (classes and by_column):
        problems.append(f"it has classes in {columns.describe(*classes)}, and more than one column could be predicted")
    if not problems:
        return

    candidates = (numbered + classes)[: 2 if by_column else None]
    offers = [target_offer(columns, [], index) for index in candidates]
    if plain:
        is_class_likelier = any(loci.has_word(columns.names[index], CLASS_NAMES) for index in candidates)
        offers.insert(len(offers) if is_class_likelier else 0, target_offer(columns, plain))
    if numbered:
        offers.append(target_offer(columns, measured))
    if bookkeeping:
        offers.append(target_offer(columns, columns.numbers))
    if plain and candidates:
        offers.append(target_offer(columns, plain, candidates[0]))
    table = columns.table
    rows = [table.header, *table.sample] if table.header else table.sample
    raise Question(f"It is not clear what to predict from {table.label}: {'; '.join(problems)}.", offers, rows)


def target_offer(columns: Columns, numbers: list[int], classes: int | None = None) -> Offer:
    """Offer to predict some columns of numbers, the classes in one column, or both."""

    def as_argument(index: int) -> str | int:
        name = columns.names[index]
        return name if name and columns.names.count(name) == 1 else index

    meanings, arguments = [], dict[str, object]()
    if numbers:
        listed = columns.describe(*numbers) if len(numbers) <= 4 else f"these {len(numbers)} columns"
        meanings.append(f"the numbers in {listed}, as they are")
        arguments["columns"] = list(map(as_argument, numbers))
    if classes is not None:
        meanings.append(f"each class in {columns.describe(classes)}")
        arguments["classes"] = as_argument(classes)
    return Offer(f"predict {', and '.join(meanings)}", arguments)


def _may_be_bookkeeping(columns: Columns, index: int, values: np.ndarray) -> bool:
    name = columns.names[index]
    key = loci.name_key(name)
    if GROUPINGS.fullmatch(key):
        return _are_whole(values)
    if values.dtype == np.uint8 or _are_binary(values):
        return False
    if key in COORDINATE_NAMES | ID_NAMES or (STATISTICS.fullmatch(key) and len(columns.numbers) > 1):
        return True
    score = columns.bed_score()
    if score is not None:  # narrowPeak and broadPeak go on with the signal, a p-value, a q-value and the summit
        has_statistics = len(columns.names) - score in (5, 6) and index > score + 2 and columns.is_unnamed(index)
        if index == score or has_statistics:
            return True
    return bool(ID_ENDING.search(name) or loci.has_word(name, POSITION_WORDS)) and _are_whole(values)


def _may_be_classes(columns: Columns, index: int, values: np.ndarray, is_alone: bool) -> bool:
    """Return whether whole numbers have the name of classes or, as the only target, are a few that run 0, 1, 2."""
    name = columns.names[index]
    is_named_so = loci.has_word(name, CLASS_NAMES | {"celltype"})
    if not (is_named_so or is_alone) or loci.has_word(name, AMOUNT_WORDS) or index == columns.coverage_count:
        return False
    if _are_binary(values) or not _are_whole(values):
        return False
    distinct = np.unique(values)
    do_repeat = 2 * len(distinct) <= len(values)
    if is_named_so:
        return len(distinct) > 1 and (do_repeat or distinct[-1] < 100)
    is_run = distinct[0] in (-1, 0, 1) and distinct[-1] <= len(distinct)
    return is_run and do_repeat and 1 < len(distinct) <= MOST_NUMBERED_CLASSES


def _are_whole(values: np.ndarray) -> bool:
    return bool((values % 1 == 0).all())


def _are_binary(values: np.ndarray) -> bool:
    return bool(((values == 0) | (values == 1)).all())
