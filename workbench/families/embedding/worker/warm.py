"""The job that compiles what is otherwise compiled on first use: the fused step, walks, ranking and naming."""

import pyarrow as pa

from workbench.data.worker.graphs.name_table import NameTable
from workbench.families.embedding import calls
from workbench.families.embedding.worker.fused.step import compile_step
from workbench.families.embedding.worker.ranking import compile_ranking
from workbench.families.embedding.worker.walks.trainer import compile_walks
from workbench.jobs.context import this_job


@calls.compile_training.implementation
def compile_training() -> None:
    this_job().phase("the training step")
    compile_step()
    compile_ranking()
    compile_walks()
    NameTable().encode(pa.array(range(2**16)).cast(pa.string()))
