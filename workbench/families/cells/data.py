"""`wb.read_cells`: a count matrix becomes a graph of cells and genes."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from workbench import extras
from workbench.data.importing import Import
from workbench.errors import InputError, suggest
from workbench.families.cells import calls
from workbench.families.cells.inputs import gather
from workbench.families.cells.modalities import ALL, checked_modalities
from workbench.families.cells.spec import Preparing
from workbench.families.embedding.settings import STRATA_FILE
from workbench.graphs.graph import Graph
from workbench.io.options import TableOptions, checked_options
from workbench.io.questions import literal
from workbench.jobs import queries
from workbench.jobs.tasks import task
from workbench.models.spec import settings_of
from workbench.store.files import Json
from workbench.units import parse_memory

if TYPE_CHECKING:
    import pandas as pd


class Cells(Graph):
    """A graph whose types are cells and then genes, peaks or proteins, and whose relations are levels of expression."""

    _key = "cells"
    _call_for_all = 'wb.read_cells(source, modalities="all")'  # `read_cells` puts the user's own arguments here

    @property
    def notes(self) -> list[str]:
        """What is worth knowing about it before training, in sentences. The reader's warnings come first."""
        if unread := self._facts.get("unread"):
            return [*super().notes, f"It also has {'s and '.join(unread)}s. To read all: {self._call_for_all}"]
        return super().notes

    def _files(self) -> list[str]:
        files = [*super()._files(), calls.EXPRESSION, *self._facts.get("files", ())]
        if self._is_study:
            files.append(STRATA_FILE)
        return files

    @property
    def batch(self) -> str | None:
        """The column that its models are integrated over, if there is one."""
        return self._facts.get("batch")

    @property
    def _is_study(self) -> bool:
        """Whether its cells come in batches, such as donors, whose effects its models remove."""
        return "batches" in self._facts

    def _color_by_name(self, name: str) -> "pd.Series":
        """Return a gene's expression in each cell."""
        try:
            return queries.ask_frame(calls.expression(self.path, [name]))[name]
        except InputError as error:
            columns = suggest(name, self._folder.manifest["labels"])
            raise InputError(
                f"There is no column or gene {name!r} to colour by. {error} Of columns: {columns}"
            ) from None


def read_cells(
    source: Any,
    *,
    metadata: Any = None,
    batch: str | None = None,
    modalities: str | Sequence[str] | None = None,
    layer: str | Mapping[Any, str | None] | Sequence[str | None] | None = None,
    cells_in: str | None = None,
    leave_out: Sequence[str] | None = None,
    min_genes: int | None = None,
    min_cells: int | None = None,
    max_mito: float | None = None,
    normalize: bool | None = None,
    variable_genes: int | None = None,
    levels: int | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    memory: str | int | None = None,
) -> Cells:
    """Import a count matrix. Display the graph to see what was kept, and the bin edges.

    source: an .h5ad, .h5mu, .loom or 10x .h5 file; an .mtx file with its lists of cells and genes, or their folder; a
        table, in a file or in memory; or an AnnData or MuData object. A list or dict of those is one study of the
        genes that they share, with the column `batch`; or else the modalities of the same cells.
    metadata: a table in which one column names cells. Its other columns colour the map. For a study, it can also be
        a list or dict with a table for each source.
    batch: a column of the metadata, such as "donor". The model's cells are integrated over its values.
    modalities: "all", or a list of "Gene Expression", "Peaks" and "Antibody Capture". By default the first of those
        that the source has. `min_genes`, `max_mito`, `normalize` and `variable_genes` apply to the first that is read.
    layer: a layer of an AnnData or loom file, or "raw"; a genome of a 10x file; one of a folder's matrices; a
        table's measure, such as "tpm"; or STAR's strand. For a study, also a list or dict with one for each source.
    cells_in: "rows" or "columns" of a table or matrix, where its names do not show that.
    leave_out: the names of rows or columns that are neither cells nor genes. [] says that there are none.
    min_genes, min_cells: keep cells with so many genes (1), and features in so many cells (3; 1 under 300 cells;
        up to 10 for peaks).
    max_mito: drop cells with a larger share of counts in MT- genes, such as 0.05.
    normalize: whether to scale cells to 10,000 counts and take log1p. By default, unless that has been done.
    variable_genes: keep this many of the most variable genes. By default all are kept.
    levels: the number of bins for expression (5).
    header, delimiter: as in `wb.table`, for a table of counts or for the lists beside an .mtx file.
    encoding: that of all the text files, such as "cp1251". UTF-8, UTF-16 and Western European text need none.
    memory: a cap for the import, such as "2GB".

    >>> import numpy as np, pandas as pd
    >>> counts = pd.DataFrame(np.random.default_rng(0).poisson(2, (40, 12)))
    >>> counts = counts.add_prefix("gene").add_prefix("cell", axis=0)
    >>> wb.read_cells(counts).num_entities
    52
    """
    arguments = dict(locals())
    preparing = Preparing(**{name: arguments[name] for name in settings_of(Preparing)})
    options = {**vars(preparing), "batch": batch, "layer": layer, "leave_out": leave_out}
    options["modalities"] = checked_modalities(modalities)
    table_options = checked_options(header=header, delimiter=delimiter, encoding=encoding)
    cells = import_cells(source, metadata, options, table_options, memory)
    given = {name: value for name, value in arguments.items() if value is not None} | {"modalities": ALL}
    spelt = {name: _spelt(value, name) for name, value in given.items()}
    cells._call_for_all = f"wb.read_cells({', '.join([spelt.pop('source'), *map('='.join, spelt.items())])})"
    return cells


def _spelt(value: Any, variable: str) -> str:
    """Write an argument as Python code. One that is or holds an object in memory is written as the variable."""
    try:
        return literal(json.loads(json.dumps(value, default=os.fspath)))
    except TypeError:
        return variable


def import_cells(source: Any, metadata: Any, options: Json, table_options: TableOptions, memory: object) -> Cells:
    """Run the import in a worker, for `read_cells` or for a model's `embed`."""
    extras.require("cells", "Reading cells", but="harmonypy")
    if not isinstance(options["batch"], str | None):
        raise InputError(
            f"batch= takes the name of one column, and got a {type(options['batch']).__name__}. Put the batches "
            "into one column of metadata= or of the AnnData's obs, and give its name."
        )
    names = options["leave_out"]
    if names is not None and not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
        raise InputError(f'leave_out={names!r} must be a list of names, such as ["Length"].')
    memory_cap = parse_memory(memory)
    with task("The import") as job:
        files, options = gather(source, metadata, options, table_options, job.folder.inputs)
        files_by_role = {role: [file] for role, file in files.items()}
        return Cells._imported(job, Import("import_cells", calls.import_cells, files_by_role, options, memory_cap))
