"""Join a table of targets to the sequences: by their names, or else by their places in the genome."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.families.dna.calls import SequenceOptions
from workbench.families.dna.worker.readers import loci
from workbench.families.dna.worker.readers.activity import Activity, read_activity
from workbench.families.dna.worker.readers.columns import Columns, is_column_name
from workbench.families.dna.worker.readers.loci import Region
from workbench.io.source import Source
from workbench.io.worker.account import file_account
from workbench.io.worker.joins import Join, Known, SideRows
from workbench.io.worker.lines import first_lines
from workbench.io.worker.numbers import is_number
from workbench.io.worker.tables import Expected
from workbench.store.files import Json
from workbench.units import counted


def join_targets(
    source: Source, texts: list[str], options: SequenceOptions, scratch: Path, report: Json
) -> tuple[list[str], Activity]:
    """Return the sequences' names, as the table has them, and their targets. `texts` are the FASTA's headers."""
    label, headers = source["label"], Headers(texts)
    known = Known(headers.texts, "sequence", respell=headers.respell)
    lone_word = [line for line in first_lines(source)[:1] if " " not in line]  # R's header for one column of targets
    expected = Expected(is_column_name=lambda cell: is_column_name(cell) or cell in lone_word, is_value=headers.has)
    side = SideRows(source, known, scratch, streamed=True, expected=expected)
    if sum(map(headers.has, set(side.table.header or side.table.sample[0]))) > 2:
        raise InputError(f"{label} has a column for each sequence, and must have a row for each. Transpose it.")
    columns = Columns(side.table)
    key_column = side.find_key()
    is_by_place = key_column is None and "key" not in source["options"]
    if is_by_place and columns.chromosome is not None and columns.span and headers.regions:
        key, names = [columns.chromosome, *columns.span], [text.split()[0] for text in texts]
        regions = map(loci.region_of, *(column.to_pylist() for column in side.read(key)[0].values()))
        rows = Join(side, None, headers.texts.take(headers.rows_at(regions))).rows_of(headers.texts)
    else:
        rows = side.join(key_column).rows_of(headers.texts)
        assert key_column is not None
        written = Known(headers.texts, "sequence").spelled(side.columns[key_column]).take(rows)
        key, names = [key_column], pc.replace_substring_regex(written, "^>", "").to_pylist()
    if rows.null_count:
        raise InputError(
            f"{label} has no row for {counted(rows.null_count, 'sequence')}, such as "
            f"{texts[pc.index(rows.is_null(), True).as_py()]!r}. Add the rows, or remove those sequences."
        )
    activity = read_activity(columns, key, side.blocks, rows.to_numpy(), options, report)
    if not activity.targets:
        raise InputError(
            f"{label} has no column of numbers or classes, so there is nothing to predict. Add a column for each "
            "target, or leave targets= out."
        )
    if len(side) > len(texts):
        spare = counted(len(side) - len(texts), "row")
        report["warnings"].append(f"Left out {spare} of {label} with no sequence, or the same as an earlier row.")
    report["files"].append(file_account("targets", label, len(side), side.table.reading, side.table.notes()))
    return names, activity


class Headers:
    """A sequence goes by its header, its first word, or either side of bedtools' ::, wherever those are unique."""

    def __init__(self, headers: list[str]) -> None:
        self.texts = pa.array(headers, pa.string())
        words = [next(iter(header.split()), "") for header in headers]
        spellings = [headers, words]
        if any("::" in word or word.endswith(")") for word in words):
            for names in (words, [re.sub(r"\([-+.]?\)$", "", word) for word in words]):  # without the strand
                spellings += [names, [n.partition("::")[0] for n in names], [n.rpartition("::")[2] for n in names]]
        others = [names for names in spellings[1:] if names != headers and len(set(names)) == len(names)]
        self._aliases = pa.concat_arrays([self.texts, *(pa.array(names, pa.string()) for names in others)])

    def has(self, cell: str) -> bool:
        """Return whether a cell names a sequence. A number says nothing, since pandas numbers its columns too."""
        return bool(cell) and not is_number(cell) and pc.index(self._aliases, cell.removeprefix(">")).as_py() >= 0

    def respell(self, keys: pa.Array) -> pa.Array:
        """Return the header that each key means. A key that means none stays as it is."""
        keys = keys.cast(pa.string())
        aliases = pc.index_in(pc.replace_substring_regex(keys, "^>", ""), self._aliases).fill_null(-1).to_numpy()
        rows = pa.array(aliases % len(self.texts), mask=aliases < 0)
        if rows.null_count == len(rows) and any(map(loci.region_in, keys[:5].drop_null().to_pylist())):
            rows = self.rows_at(loci.region_in(key or "") for key in keys.to_pylist())
        return pc.coalesce(self.texts.take(rows), keys)

    def rows_at(self, regions: Iterable[Region | None]) -> pa.Array:
        """Return the one sequence in each region, or null. Either of them may count from 1."""
        rows = []
        for region in regions:
            shifted = [region._replace(start=region.start + shift) for shift in (0, -1, 1)] if region else []
            rows.append(next((self.regions[one] for one in shifted if one in self.regions), None))
        return pa.array(rows, pa.int64())

    @cached_property
    def regions(self) -> dict[Region, int]:
        """The sequence in each region that only one header states."""
        regions = list(map(loci.region_in, self.texts.to_pylist()))
        counts = Counter(regions)
        return {region: row for row, region in enumerate(regions) if region and counts[region] == 1}
