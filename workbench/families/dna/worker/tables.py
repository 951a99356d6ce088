"""The tables that go with sequences: their activities, and their split."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.layout import SPLITS
from workbench.data.worker.tables.dialect import is_number
from workbench.data.worker.tables.keyed import file_account, read_keyed
from workbench.data.worker.tables.numbers import as_numbers
from workbench.data.worker.tables.opening import open_table
from workbench.data.worker.tables.splits import split_numbers
from workbench.data.worker.tables.table import Row
from workbench.data.worker.tables.text import TextOptions
from workbench.errors import InputError
from workbench.files import Json
from workbench.units import counted


def compact(values: np.ndarray, label: str) -> np.ndarray:
    """uint8 if all are 0 or 1, else float32."""
    if not np.isfinite(values).all():
        raise InputError(f"{label} holds a value that is missing or infinite. Fill it in.")
    return values.astype(np.uint8 if ((values == 0) | (values == 1)).all() else np.float32)


def read_activity(
    source: Json, headers: list[str], scratch: Path, report: Json
) -> tuple[list[str], list[str], np.ndarray]:
    """The sequences' names, which are their whole headers or else their first words; the targets' names; the values."""
    words = [next(iter(header.split()), "") for header in headers]
    spellings = (words if len(set(words)) == len(words) else (), headers)
    rows = {name: row for names in spellings for row, name in enumerate(names)}

    def is_header(first: Row, body: list[Row]) -> bool:
        cells = [cell.removeprefix(">") for cell in first if cell]
        has_titles = len(cells) > 0 and (not first[0] or not is_number(cells[-1]) or len(cells) > 1)
        return has_titles and not rows.keys() & cells

    table = open_table(source, TextOptions(), is_header, scratch)
    header = table.header or [""] * table.width
    used = [index for index in range(table.width) if header[index] or any(row[index] for row in table.sample)]
    if len(used) > 2 and not header[used[0]] and table.sample[0][used[1]] in rows:  # after pandas' or R's row numbers
        used = used[1:]
    if len(used) < 2 or not any(row[used[0]].removeprefix(">") in rows for row in table.sample):
        found = repr(table.sample[0][used[0]]) if table.sample else "no rows"
        raise InputError(
            f"No name in the first column of {table.label} is a FASTA header: it has {found}, and the FASTA has "
            f"{headers[0]!r}. Each row needs a sequence's name, and then a value for each target."
        )
    values, names, spare = np.zeros((len(headers), len(used) - 1), np.uint8), [""] * len(headers), 0
    for block in table.blocks(used):
        cells, places = pa.concat_arrays(block.columns[1:]), np.tile(block.places, len(used) - 1)
        cells = pc.coalesce(pc.take(["0", "1"], pc.index_in(cells, pa.array(["FALSE", "TRUE"]))), cells)
        numbers = compact(as_numbers(table, cells, places, "the value").reshape(len(used) - 1, -1).T, table.label)
        values = values.astype(np.result_type(values, numbers), copy=False)
        for name, place, own in zip(block.columns[0].to_pylist(), block.places, numbers, strict=True):
            if (row := rows.get(name := name.removeprefix(">"))) is None:
                spare += 1
            elif names[row] and (values[row] != own).any():
                raise table.fault(place, f"{name!r} has an earlier row with other values. Keep one of the two.")
            else:
                names[row], values[row] = name, own
    if lacking := names.count(""):
        raise InputError(
            f"{table.label} has no row for {counted(lacking, 'sequence')}, such as {headers[names.index('')]!r}. "
            "Add the rows, or remove those sequences."
        )
    report["files"].append(file_account("targets", table.label, len(names) + spare, table.reading, table.notes()))
    left_out = f"Left out {counted(spare, 'row')} of {table.label} with no sequence."
    report["warnings"] += table.warnings() + [left_out] * bool(spare)
    return names, [header[index] or f"target {n}" for n, index in enumerate(used[1:])], compact(values, table.label)


def choose_splits(names: pa.Array, table: Json | None, rule: Json | None, scratch: Path, report: Json) -> np.ndarray:
    """0, 1 or 2 for each sequence, or -1 for one that is left out."""
    if table:
        keyed = read_keyed(table, names, "the sequences", scratch)
        columns = [split_numbers(column) for column in keyed.labels(keyed.rows_of(names)).values()]
        splits = max(columns, key=lambda column: int((column >= 0).sum()), default=np.full(1, -1))
        if (splits < 0).all():
            raise InputError(f"{table['label']} has no column that says train, valid or test.")
        report["files"].append(keyed.account("split", []))
        if unplaced := int((splits < 0).sum()):
            unused = counted(unplaced, "sequence")
            report["warnings"].append(f"{table['label']} gives no split to {unused}, which will not be used.")
        return splits.copy()
    splits = np.zeros(len(names), np.int8)
    if rule and "chromosomes" in rule:
        own = pc.replace_substring_regex(names, r"^(chr)?([^:]*):.*", r"\2")
        for split, chromosomes in rule["chromosomes"].items():
            for chromosome in chromosomes:
                is_there = pc.equal(own, chromosome.removeprefix("chr")).to_numpy(zero_copy_only=False)
                if not is_there.any() or splits[is_there].any():
                    raise InputError(
                        f"split= names {chromosome!r} twice, or no sequence lies on it. Names must be like "
                        "chr1:100-700."
                    )
                splits[is_there] = SPLITS.index(split)
        return splits
    shares = rule["shares"] if rule else {"valid": 0.1, "test": 0.1}
    order = np.random.default_rng(0).permutation(len(names))
    valid, test = (round(shares.get(split, 0) * len(names)) for split in SPLITS[1:])
    splits[order[:valid]], splits[order[valid : valid + test]] = 1, 2
    report["notes"].append("The split was drawn at random.")
    return splits
