"""How a count matrix is prepared. Training takes the settings of any `Embedding`."""

from dataclasses import dataclass

from workbench.models.spec import Spec, setting


@dataclass(frozen=True, repr=False, kw_only=True)
class Preparing(Spec[None]):
    """The arguments of `read_cells` that filter and transform the counts."""

    cells_in: str | None = setting("Where a table has its cells", ("rows", "columns"), "as its names show")
    min_genes: int | None = setting("Keep cells with so many genes", int, "1", least=1)
    min_cells: int | None = setting("Keep genes that are in so many cells", int, "3; 1 under 300 cells", least=1)
    max_mito: float | None = setting("Drop cells with a larger share of counts in MT- genes", float, below=1)
    normalize: bool | None = setting("Scale cells to 10,000 counts and take log1p", bool, "unless that has been done")
    variable_genes: int | None = setting("Keep so many of the most variable genes", int, "all", least=1)
    levels: int | None = setting("Bins for expression", int, "5", least=1)
