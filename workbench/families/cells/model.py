"""The handle of an embedding of cells and genes.

A study is data whose cells come in batches, such as donors.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.display import views
from workbench.errors import InputError, suggest
from workbench.families.cells import calls
from workbench.families.cells.data import import_cells
from workbench.families.cells.modalities import FEATURE_TYPES, checked_modalities, label_of
from workbench.families.cells.spec import Preparing
from workbench.families.embedding.model import EmbeddingModel
from workbench.families.embedding.spec import Embedding
from workbench.io.options import checked_options
from workbench.jobs import queries
from workbench.jobs.run import Run
from workbench.jobs.tasks import run_task
from workbench.models.calls import ModelFiles
from workbench.models.training import train
from workbench.store.files import Json
from workbench.units import whole_number

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Names = Iterable[str] | str | None
# The settings that `embed` takes from the model to which it adds cells.
INHERITED = ("epochs", "lr", "lr_decay", "loss", "batch_negatives", "uniform_negatives", "regularization", "seed")


class CellModel(EmbeddingModel):
    """An embedding whose types are `cell` and any of `gene`, `peak` and `protein`.

    Where it takes genes, it takes peaks and proteins too. A protein that is named as a gene is `"CD4 (protein)"`.

    >>> import numpy as np, pandas as pd
    >>> counts = pd.DataFrame(np.random.default_rng(0).poisson(2, (40, 12)))
    >>> counts = counts.add_prefix("gene").add_prefix("cell", axis=0)
    >>> types = pd.DataFrame({"cell": counts.index, "kind": ["B", "T"] * 20})
    >>> model = wb.train(wb.read_cells(counts, metadata=types), wb.Embedding(dim=4, epochs=2)).result()
    """

    @property
    def advice(self) -> str:
        """What to do if the cells cluster by sample, and were read without `batch=`. Otherwise it is empty."""
        if self.data._is_study:
            return ""
        return queries.ask(calls.advice_on_samples(self._files))

    def markers(self, column_or_cells: Any, k: int = 10) -> "pd.DataFrame":
        """The genes that most set each group apart from the other cells.

        Peaks and proteins are in the column `gene` too, beside their `type`.

        column_or_cells: a column of the metadata, or a Series of groups by cell, such as `clusters()`. Or one group:
            a list of cells, a mask, rows of the metadata, or a map's `selection`.
        k: how many for each group, in each modality.

        >>> model.markers("kind", k=1)["group"].tolist()
        ['B', 'T']
        """
        from workbench.families.cells.cell_selection import CellNames

        groups = column_or_cells if isinstance(column_or_cells, str) else CellNames(self.data).groups(column_or_cells)
        return queries.ask_frame(calls.markers(self._files, groups, whole_number("k", k, 1)))

    def baselines(self, column: str | None = None) -> "pd.DataFrame":  # type: ignore[override]
        """How often a cell's neighbours predict its class, by the model's vectors and by the usual linear ones.

        Those are 50 principal components for genes and for proteins, and LSI for peaks; they are not integrated.
        Each figure is the accuracy of 15 cosine neighbours in 5 folds, among up to 12,000 cells.

        column: of the metadata; by default each of the first eight that put the cells into groups.

        >>> model.baselines("kind").index.tolist()
        ['this model', 'principal components of the genes', 'the majority class']
        """
        import pandas as pd

        if not isinstance(column, str | None):
            raise InputError(f"baselines takes the name of one column, and got a {type(column).__name__}.")
        rows = run_task("The baselines", calls.baselines(self._vectors, column))
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")

    def mixing(self, column: str | None = None) -> "pd.DataFrame":
        """For each cluster, its `cells`, the `mixing` of the batches, and its `largest_batch` with that one's `share`.

        Mixing is the share of a cell's 15 neighbours that are of another batch, over that share in its whole cluster.
        So 1 is as good as chance, and 0 is apart. It is NaN for a cluster that is nearly all of one batch.

        column: of the metadata; by default the one that the model is integrated over.

        >>> list(model.mixing("kind").columns)
        ['cells', 'mixing', 'largest_batch', 'share']
        """
        from workbench.families.cells.annotations import clusters_of_cells
        from workbench.families.cells.cell_selection import as_groups

        column = column or self.data.batch
        if not column:
            columns = suggest("", self.data._folder.manifest["labels"])
            raise InputError(f"These cells have no column of batches, so give the name of a column. {columns}")
        call = calls.mixing(self._vectors, column, as_groups(clusters_of_cells(self)))
        return queries.ask_frame(call).set_index("cluster")

    def annotate(self, adata: Any, *, batch: object = None) -> None:
        """Add the vectors, clusters and map to an AnnData, in place. Cells are matched by name.

        It gets `obsm["X_workbench"]`, `obsm["X_workbench_umap"]`, `obs["workbench_cluster"]` and `varm["workbench"]`.
        `obs["workbench_kept"]` is False for a cell that the model lacks.

        adata: with all of the model's cells, or some, or more.
        batch: the one that it holds, where the sources of a study have the same barcodes.

        >>> import anndata
        >>> adata = anndata.AnnData(counts)
        >>> model.annotate(adata)
        >>> adata.obsm["X_workbench"].shape
        (40, 4)
        """
        from workbench.families.cells.annotations import annotate

        annotate(self, adata, batch)

    def gene_metrics(self) -> "pd.DataFrame":
        """SIMBA's `max`, `std`, `gini` and `entropy` of each gene. A specific gene is high in all but the last.

        >>> list(model.gene_metrics().columns)
        ['max', 'std', 'gini', 'entropy', 'cells']
        """
        return queries.ask_frame(calls.gene_metrics(self._files)).set_index("gene")

    def cell_scores(self, cells: Names = None, genes: Names = None) -> "pd.DataFrame":
        """BiocPBG's scores: for each cell, the softmax over all genes.

        cells, genes: the rows and columns to keep; by default all.

        >>> model.cell_scores(["cell0", "cell1"]).shape
        (2, 12)
        """
        return queries.ask_frame(calls.cell_scores(self._files, _as_list(cells), _as_list(genes)))

    def barcode(self, genes: Iterable[str] | str, column: str | None = None) -> "Figure":
        """A figure of each gene's softmax over the cells, from the highest down.

        genes: one or several.
        column: of the metadata, to colour by; by default the first.

        >>> len(model.barcode(["gene0", "gene1"], "kind").axes)
        2
        """
        column = column or next(iter(self.data._folder.manifest["labels"]), None)
        shares = {gene: queries.ask_frame(calls.barcode(self._files, gene, column)) for gene in _as_list(genes) or ()}
        return views("workbench.families.cells.views.figures").barcode_figure(shares)

    def map(self, points: int | str | None = None, *, genes: Names = None, color: Any = None) -> Any:
        """Cells and genes on one map.

        points, color: as for any model.
        genes: those to mark, whose expression can then colour it.

        >>> view = model.map(genes="gene0")
        >>> view.close()
        """
        marked = _as_list(genes) or []
        expression = queries.ask_frame(calls.expression(self.data.path, marked)) if marked else None
        entities = queries.ask(calls.features(self.data.path, marked)) if marked else []
        return views().model_map(self, points, color, expression, list(map(tuple, entities)))

    def embed(  # type: ignore[override]
        self,
        source: Any,
        *,
        metadata: Any = None,
        batch: str | None = None,
        modalities: Any = None,
        layer: Any = None,
        cells_in: str | None = None,
        leave_out: list[str] | None = None,
        header: bool | None = None,
        delimiter: str | None = None,
        encoding: str | None = None,
        **resources: Any,
    ) -> "Run[CellModel]":
        """Start a run that places new cells among this model's genes, which stay as they are.

        If this model is integrated, the new cells are integrated with its own, which stay as they are too.

        source, metadata, layer, cells_in, leave_out, header, delimiter, encoding: as in `wb.read_cells`. The genes,
            the scale of the values and the bins are this model's.
        batch: the new cells' column of batches. By default this model's if they have it; else they are one batch.
        modalities: those to place the cells by. By default all that both they and the model have.
        resources: go to `wb.train`.

        >>> model.embed(counts[:10]).result().vectors(type="cell").shape
        (10, 4)
        """
        from_model = self._options_for_new_cells()
        if batch is not None and not self.data._is_study:
            raise InputError("This model is not integrated. Read its cells and the new ones as a list, and train that.")
        preparing = Preparing(cells_in=cells_in, min_cells=1)
        options = {**vars(preparing), **from_model, "batch": batch, "layer": layer, "leave_out": leave_out}
        options["modalities"] = asked = checked_modalities(modalities)
        if isinstance(asked, list) and not set(asked) <= set(options["features"]):
            own = [FEATURE_TYPES[modality] for modality in options["features"]]
            raise InputError(f"The model has only the modalities {own}. Name some of those, or leave modalities= out.")
        table_options = checked_options(header=header, delimiter=delimiter, encoding=encoding)
        spec: Any = Embedding(holdout=0, **{name: self.settings[name] for name in INHERITED})
        cells = import_cells(source, metadata, options, table_options, resources.get("memory"))
        return train(cells, spec, init=self, freeze=True, **resources)

    def _options_for_new_cells(self) -> Json:
        """Return the import options that give new cells this model's genes, scale and bins."""
        imported = self.data._facts
        features = {type_: list(self.vectors(type=type_).index) for type_ in self.data._folder.type_names[1:]}
        options: Json = {"features": features, "like": str(self.data.path)}
        if "modalities" in imported:
            options["of_model"] = imported["modalities"]
        for name in ("cuts", "scaling"):  # the edges between the bins, and how the values were normalised
            if name in imported:
                options[name] = imported[name]
        if self.data._is_study:
            folder = str(self._files.folder)
            options["reference"] = {"model": folder, "written": self._written, "batch": imported["batch"]}
        return options

    @property
    def _vectors(self) -> ModelFiles:
        """The files from which vectors are read. Those of a study come with a reader that gives integrated ones."""
        if self.data._is_study:
            return replace(self._files, reader=calls.INTEGRATED_READER)
        return self._files

    def _write(self, target: Path, format: str, writer: str) -> Path:
        # Cells are often given as an AnnData object, which does not say what file it came from.
        if target.is_file() and queries.ask(calls.is_users_anndata(target)):
            raise InputError(
                f"{target} is an AnnData file that no export wrote, so it may hold the only counts. Nothing was "
                "written. Choose another name, or add the vectors to your own object with model.annotate(adata)."
            )
        return super()._write(target, format, writer)

    def _own_files(self) -> list[str]:
        files = super()._own_files()
        return [*files, calls.INTEGRATED] if self.data._is_study else files

    def _sets_apart(self, points: "pd.DataFrame") -> list[str]:
        """Describe the cells that are selected on a map by their marker genes, unless they are all or none."""
        num_selected = (points["type"] == "cell").sum()
        num_cells = self.data._folder.counts[0]
        if not 0 < num_selected < num_cells:
            return []
        markers = self.markers(points, 5)
        by_type = markers.groupby("type", observed=True)["gene"] if "type" in markers else [("gene", markers["gene"])]
        return [f"marker {type_}s: {', '.join(names)}" for type_, names in by_type]


def _as_list(names: Names) -> list[str] | None:
    """Return one name or several as a list without repeats. None stays None."""
    if names is None:
        return None
    if isinstance(names, str) or _is_typed(names):
        names = [names]  # type: ignore[list-item]
    return list(dict.fromkeys(label_of(*name) if _is_typed(name) else str(name) for name in names))


def _is_typed(name: Any) -> bool:
    return isinstance(name, tuple) and len(name) == 2 and name[0] in FEATURE_TYPES
