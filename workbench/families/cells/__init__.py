"""Cells and genes in one space, as SIMBA embeds them. It is a graph embedding with its own data, defaults and model."""

from dataclasses import replace

from workbench.families import embedding
from workbench.families.cells.data import Cells
from workbench.families.cells.model import CellModel
from workbench.families.cells.plan import for_gpu, make_plan, replan, with_defaults
from workbench.models.family import Format

NOT_CELLS = "Only a model of cells, from wb.read_cells, can be written as AnnData. Use .h5 or .parquet."
ANNDATA = Format("workbench.families.cells.worker.export:write_anndata", (".h5ad",), NOT_CELLS)
FAMILY = replace(
    embedding.FAMILY,
    name="cells",
    data=Cells,
    model=CellModel,
    reader="workbench.families.cells.worker.scores:StoredCells",
    trainer="workbench.families.cells.worker.job:train",
    views="workbench.families.cells.views",
    defaults=with_defaults,
    plan=make_plan,
    replan=replan,
    for_gpu=for_gpu,
    exports={**embedding.FAMILY.exports, "h5ad": ANNDATA},
)
