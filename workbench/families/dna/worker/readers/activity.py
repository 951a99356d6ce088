"""Read the targets of sequences from a table: numbers as they are, or a target for each class that a column names.

Unless the user chose the columns, they must plainly be all the columns of numbers, or one of classes. Else it asks.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.families.dna.calls import SequenceOptions
from workbench.families.dna.worker.readers import loci
from workbench.families.dna.worker.readers.columns import TRUTHS, Columns
from workbench.io.missing import is_missing
from workbench.io.questions import Offer, Question
from workbench.io.worker.numbers import as_matrix, without_point_zero
from workbench.io.worker.table import Block
from workbench.store.files import Json

MOST_CLASSES = 1000
MOST_NUMBERED_CLASSES = 20  # under a name that does not say that they are classes
DIGITS = {spell(word): digit for word, digit in TRUTHS.items() for spell in (str.lower, str.upper, str.title)}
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

BlockReader = Callable[[list[int]], Iterator[Block]]  # reads these columns of a table from the top


@dataclass
class Activity:
    """The targets' names and [sequences, targets] values, and what else their table says of each sequence."""

    targets: list[str]
    values: np.ndarray
    splits: pa.Array | None = None  # words such as "train"
    chromosomes: pa.Array | None = None
    regions: list[loci.Region | None] = field(default_factory=list)


@dataclass
class Records:
    """What any source of sequences gives. `form` says in words how it is read, and `bases` can be read once."""

    form: str
    headers: list[str]  # a FASTA's may say more than the names by which a table of targets knows them
    widths: list[int]  # before any trimming or padding
    bases: Iterator[bytes]
    activity: Activity
    notes: list[str] = field(default_factory=list)


def compact(values: np.ndarray) -> np.ndarray:
    """Return the values as uint8 if all are 0 or 1, and else as float32."""
    return values.astype(np.uint8 if ((values == 0) | (values == 1)).all() else np.float32, copy=False)


def read_activity(
    columns: Columns, key: list[int], read: BlockReader, rows: np.ndarray, options: SequenceOptions, report: Json
) -> Activity:
    """Read the targets. `key` has the columns that identify a sequence, and `rows` has each sequence's row."""
    label, roles = columns.table.label, columns.by_role(key)
    numbers, classes = roles["numbers"], roles["text"]
    is_chosen = options["columns"] is not None or options["classes"] is not None
    if is_chosen:
        classes = [] if options["classes"] is None else [columns.find(options["classes"], "classes")]
        chosen = dict.fromkeys(columns.find(given, "columns") for given in options["columns"] or [])
        numbers = [index for index in chosen if index not in classes and columns.has_values(index)]
        classes += [index for index in chosen if index not in classes + numbers]
    split, region = next(iter(roles["split"]), None), columns.region_columns()
    others = [index for index in (split, columns.chromosome, *classes, *roles["signs"], *region) if index is not None]
    values, texts, places = _read_columns(columns, numbers, others, read, rows)
    if not is_chosen:
        classes = _class_columns(columns, classes, texts)
        signs = [] if numbers or classes or columns.span else _class_columns(columns, roles["signs"], texts)
        _ask_if_unclear(columns, dict(zip(numbers, values.T, strict=True)), classes, signs)

    targets = [columns.names[index] or f"target {number}" for number, index in enumerate(numbers)]
    for index in classes:
        names, flags = _one_hot(columns, index, texts[index], places)
        if not is_chosen:
            _ask_if_spelt_alike(columns, index, names)
        targets, values = targets + names, np.hstack([values, flags])
        report["notes"].append(f"Each class under {columns.describe(index)} became a target.")
    if left_out := sorted(set(columns.used) - {*key, *numbers, *classes, split}):
        report["notes"].append(f"Not targets, in {label}: {columns.describe(*left_out)}.")
    region_in: Callable[..., loci.Region | None] = loci.region_in if len(region) == 1 else loci.region_of
    regions = list(map(region_in, *(texts[index].to_pylist() for index in region))) if region else []
    return Activity(targets, values, texts.get(split), texts.get(columns.chromosome), regions)


def _read_columns(
    columns: Columns, numbers: list[int], others: list[int], read: BlockReader, rows: np.ndarray
) -> tuple[np.ndarray, dict[int | None, pa.Array], np.ndarray]:
    """Return, in the sequences' order, the values of the columns `numbers`, the text of `others`, and their lines."""
    values, places = np.zeros((len(rows), len(numbers)), np.uint8), np.zeros(len(rows), int)
    parts: dict[int, list[pa.Array]] = {index: [] for index in others}
    words, digits = pa.array(DIGITS.keys()), pa.array(DIGITS.values())
    wanted, first_row = list(dict.fromkeys(numbers + others)), 0
    for block in read(wanted) if wanted else ():
        cells = dict(zip(wanted, block.columns, strict=True))
        for index in parts:
            parts[index].append(cells[index])
        sequences = np.flatnonzero((rows >= first_row) & (rows < first_row + len(block.places)))
        kept = rows[sequences] - first_row
        first_row += len(block.places)
        places[sequences] = np.asarray(block.places, int)[kept]
        if numbers and len(kept):
            texts = [pc.coalesce(digits.take(pc.index_in(cells[i], words)), cells[i]).take(kept) for i in numbers]
            remedy = "Fix it, or remove the row and its sequence"
            found = compact(as_matrix(columns.table, texts, places[sequences], "the value", remedy))
            values = values.astype(np.result_type(values, found), copy=False)
            values[sequences] = found
    return values, {index: pa.concat_arrays(blocks).take(rows) for index, blocks in parts.items()}, places


def _class_columns(columns: Columns, indexes: list[int], texts: dict[int | None, pa.Array]) -> list[int]:
    """Return the columns of text that have a name such as `label`, or if there is none, those whose cells repeat."""
    varied = {index: count for index in indexes if (count := len(texts[index].unique())) > 1}
    named = [index for index in varied if loci.name_key(columns.names[index]) in loci.CLASS_NAMES]
    return named or [index for index, count in varied.items() if 2 * count <= len(texts[index])]


def _one_hot(columns: Columns, index: int, column: pa.Array, places: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return the classes, and a column of 0 and 1 for each. A cell may list several, if some are also found alone."""
    column = without_point_zero(column)
    cells = column.unique().to_pylist()
    if missing := [cell for cell in cells if is_missing(cell) and cell.lower() != "none"]:
        problem = f"the class {missing[0]!r} is missing. Name one, or remove the row and its sequence."
        raise columns.table.fault(places[pc.index(column, missing[0]).as_py()], problem)
    members = [re.split(r"\s*[,;|]\s*", cell) for cell in cells]
    if set(cells).isdisjoint(name for names in members if len(names) > 1 for name in names):
        members = [[cell] for cell in cells]
    classes = sorted({name for names in members for name in names if name})
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{columns.table.label} has {len(classes):,} classes under {columns.describe(index)}, and the limit is "
            f"{MOST_CLASSES:,}. Give those that you want a column of 0 and 1 each."
        )
    are_numbered = all(re.fullmatch(r"-?\d+", name) for name in classes)
    if are_numbered:
        classes.sort(key=int)
    flags = np.array([[name in names for name in classes] for names in members], np.uint8)
    targets = [f"{columns.names[index] or 'class'} {name}" for name in classes] if are_numbered else classes
    return targets, flags[pc.index_in(column, pa.array(cells, column.type)).to_numpy()]


def _ask_if_spelt_alike(columns: Columns, index: int, classes: list[str]) -> None:
    spellings: dict[str, str] = {}
    for name in classes:
        other = spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(". "), name)
        if other != name:
            problem = f"{columns.table.label} has the classes {other!r} and {name!r}. If they are one, spell them alike"
            raise Question(f"{problem}. If they are two, say so.", [_offer(columns, (), index)])


def _ask_if_unclear(columns: Columns, values: dict[int, np.ndarray], classes: list[int], signs: list[int]) -> None:
    """`values` has each column of numbers. `classes` are columns of text, and `signs` may be classes or strands."""
    bookkeeping = [index for index in values if _may_be_bookkeeping(columns, index, values[index], len(values) == 1)]
    measured = tuple(index for index in values if index not in bookkeeping)
    numbered = [index for index in measured if _may_be_classes(columns, index, values[index], len(measured) == 1)]
    plain = tuple(index for index in measured if index not in numbered)
    doubts = {
        "the whole numbers in {} may be classes or amounts": numbered,
        "the numbers in {} may not be meant as targets": bookkeeping,
        "the signs in {} may be classes or strands": signs,
        "the classes in {} are not all that could be predicted": classes if len(classes) + len(values) > 1 else [],
    }
    problems = [doubt.format(columns.describe(*indexes)) for doubt, indexes in doubts.items() if indexes]
    if not problems:
        return
    candidates = (numbered + classes + signs)[: 2 if values else None]
    # Each reading is the columns of numbers to predict, and a column of classes.
    readings: list[tuple[tuple[int, ...], int | None]] = [((), index) for index in candidates]
    is_class_likelier = any(loci.has_word(columns.names[index], loci.CLASS_NAMES) for index in candidates)
    readings.insert(len(readings) if is_class_likelier else 0, (plain, None))
    readings += [(measured, None), (tuple(values), None), (plain, next(iter(candidates), None))]
    offers = [_offer(columns, *reading) for reading in dict.fromkeys(readings) if reading != ((), None)]
    if signs:
        offers.append(Offer("predict nothing, and only read the sequences", {"columns": []}))
    table = columns.table
    rows = [table.header, *table.sample] if table.header else table.sample
    raise Question(f"It is not clear what to predict from {table.label}: {'; '.join(problems)}.", offers, rows)


def _offer(columns: Columns, numbers: tuple[int, ...], classes: int | None) -> Offer:
    """Offer to predict some columns of numbers, the classes in one column, or both."""
    given = [name if name and columns.names.count(name) == 1 else index for index, name in enumerate(columns.names)]
    meanings, arguments = [], dict[str, object]()
    if numbers:
        listed = columns.describe(*numbers) if len(numbers) <= 4 else f"these {len(numbers)} columns"
        meanings.append(f"the numbers in {listed}, as they are")
        arguments["columns"] = [given[index] for index in numbers]
    if classes is not None:
        meanings.append(f"each class in {columns.describe(classes)}")
        arguments["classes"] = given[classes]
    return Offer(f"predict {', and '.join(meanings)}", arguments)


def _may_be_bookkeeping(columns: Columns, index: int, values: np.ndarray, is_alone: bool) -> bool:
    name, key = columns.names[index], loci.name_key(columns.names[index])
    if GROUPINGS.fullmatch(key):
        return not (values % 1).any()
    if values.dtype == np.uint8 or compact(values).dtype == np.uint8:
        return False
    if key in loci.COORDINATE_NAMES | loci.ID_NAMES or (STATISTICS.fullmatch(key) and not is_alone):
        return True
    is_named_so = ID_ENDING.search(name) or loci.has_word(name, POSITION_WORDS)
    return index in columns.bed_scores() or bool(is_named_so and not (values % 1).any())


def _may_be_classes(columns: Columns, index: int, values: np.ndarray, is_alone: bool) -> bool:
    """Return whether whole numbers have the name of classes or, as the only target, are a few that run 0, 1, 2."""
    name = columns.names[index]
    is_named_so = loci.has_word(name, loci.CLASS_NAMES | {"celltype"})
    is_amount = loci.has_word(name, AMOUNT_WORDS) or index + 1 in columns.summaries  # as bedtools coverage's count is
    if not (is_named_so or is_alone) or is_amount or compact(values).dtype == np.uint8 or (values % 1).any():
        return False
    distinct = np.unique(values)
    do_repeat = 2 * len(distinct) <= len(values)
    if is_named_so:
        return len(distinct) > 1 and (do_repeat or distinct[-1] < 100)
    is_run = distinct[0] in (-1, 0, 1) and distinct[-1] <= len(distinct)
    return is_run and do_repeat and 1 < len(distinct) <= MOST_NUMBERED_CLASSES
