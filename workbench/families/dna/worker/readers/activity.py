"""Read the targets of sequences from a table: numbers as they are, or a target for each class that a column names."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.families.dna.calls import SequenceOptions
from workbench.families.dna.worker.readers import doubts, loci
from workbench.families.dna.worker.readers.columns import CLASS_NAMES, TRUTHS, Columns
from workbench.io.missing import is_missing
from workbench.io.questions import Question
from workbench.io.worker.numbers import as_matrix, without_point_zero
from workbench.io.worker.table import Block
from workbench.store.files import Json

MOST_CLASSES = 1000
_DIGITS = {spell(word): digit for word, digit in TRUTHS.items() for spell in (str.lower, str.upper, str.title)}

BlockReader = Callable[[list[int]], Iterator[Block]]  # reads these columns of a table from the top


@dataclass
class Activity:
    """The targets' names and [sequences, targets] values, and what else their table says of each sequence."""

    targets: list[str]
    values: np.ndarray
    chromosomes: pa.Array | None = None
    splits: pa.Array | None = None  # words such as "train"
    regions: list[loci.Region | None] = field(default_factory=list)


def compact(values: np.ndarray, label: str) -> np.ndarray:
    """Return the values as uint8 if all are 0 or 1, and else as float32."""
    if not np.isfinite(values).all():
        raise InputError(f"{label} holds a value that is missing or infinite. Fill it in.")
    return values.astype(np.uint8 if ((values == 0) | (values == 1)).all() else np.float32, copy=False)


def read_activity(
    columns: Columns, key: list[int], read: BlockReader, rows: np.ndarray, options: SequenceOptions, report: Json
) -> Activity:
    """Read the targets. `key` has the columns that identify a sequence, and `rows` has each sequence's row."""
    label = columns.table.label
    columns.assign_roles(key)
    is_chosen = options["columns"] is not None or options["classes"] is not None
    if is_chosen:
        columns.choose_targets(options["columns"] or [], options["classes"])
    region_columns = columns.region_columns()
    others = [index for index in (columns.chromosome, columns.split) if index is not None]
    values, texts, places = _read_columns(columns, [*columns.texts, *others, *region_columns], read, rows)

    classes = columns.texts
    if not is_chosen:
        classes = _class_columns(columns, texts)
        doubts.check_targets_are_clear(columns, values, classes)
    targets = [columns.names[index] or f"target {number}" for number, index in enumerate(columns.numbers)]
    for index in classes:
        names, flags = _one_hot(columns, index, texts[index], places)
        if not is_chosen:
            _check_spellings(columns, index, names)
        targets, values = targets + names, np.hstack([values, flags])
        report["notes"].append(f"Each class under {columns.describe(index)} became a target.")
    left_out = sorted(set(columns.used) - {*key, *columns.numbers, *classes, columns.split})
    if left_out:
        report["notes"].append(f"Not targets, in {label}: {columns.describe(*left_out)}.")

    region_in: Callable[..., loci.Region | None] = loci.region_in if len(region_columns) == 1 else loci.region_of
    regions = [region_in(*cells) for cells in zip(*(texts[i].to_pylist() for i in region_columns), strict=True)]
    return Activity(targets, values, texts.get(columns.chromosome), texts.get(columns.split), regions)


def _read_columns(
    columns: Columns, text_columns: list[int], read: BlockReader, rows: np.ndarray
) -> tuple[np.ndarray, dict[int | None, pa.Array], np.ndarray]:
    """Return, in the sequences' order, the values of `columns.numbers`, the text columns, and each row's line."""
    values = np.zeros((len(rows), len(columns.numbers)), np.uint8)
    places = np.zeros(len(rows), int)
    parts: dict[int, list[pa.Array]] = {index: [] for index in text_columns}
    order = np.argsort(rows)
    sorted_rows = rows[order]
    words, digits = pa.array(_DIGITS.keys()), pa.array(_DIGITS.values())
    wanted = [*columns.numbers, *(index for index in parts if index not in columns.numbers)]
    first_row = 0
    for block in read(wanted) if wanted else ():
        low, high = np.searchsorted(sorted_rows, [first_row, first_row + len(block.places)])
        sequences, kept = order[low:high], sorted_rows[low:high] - first_row
        first_row += len(block.places)
        places[sequences] = np.asarray(block.places, int)[kept]
        cells = {index: column.take(kept) for index, column in zip(wanted, block.columns, strict=True)}
        for index in parts:
            parts[index].append(cells[index])
        if columns.numbers and len(kept):
            texts = [pc.coalesce(digits.take(pc.index_in(cells[i], words)), cells[i]) for i in columns.numbers]
            remedy = "Fix it, or remove the row and its sequence"
            numbers = compact(as_matrix(columns.table, texts, places[sequences], "the value", remedy), "")
            values = values.astype(np.result_type(values, numbers), copy=False)
            values[sequences] = numbers
    ranks = np.argsort(order)
    return values, {index: pa.concat_arrays(blocks).take(ranks) for index, blocks in parts.items()}, places


def _class_columns(columns: Columns, texts: dict[int | None, pa.Array]) -> list[int]:
    """Return the columns of text that have a name such as `label`, or if there is none, those whose cells repeat."""
    counts = {index: len(texts[index].unique()) for index in columns.texts}
    varied = [index for index, count in counts.items() if count > 1]
    named = [index for index in varied if loci.name_key(columns.names[index]) in CLASS_NAMES]
    return named or [index for index in varied if 2 * counts[index] <= len(texts[index])]


def _one_hot(columns: Columns, index: int, column: pa.Array, places: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return the classes, and a column of 0 and 1 for each. A cell may list several, if some are also found alone."""
    column = without_point_zero(column)
    cells = column.unique().to_pylist()
    missing = [cell for cell in cells if is_missing(cell) and cell.lower() != "none"]
    if missing:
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


def _check_spellings(columns: Columns, index: int, classes: list[str]) -> None:
    """Raise a Question if two classes differ only as Liver and liver do."""
    spellings: dict[str, str] = {}
    for name in classes:
        other = spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(". "), name)
        if other != name:
            problem = f"{columns.table.label} has the classes {other!r} and {name!r}."
            offer = doubts.target_offer(columns, [], index)
            raise Question(f"{problem} If they are one, spell them alike. If they are two, say so.", [offer])
