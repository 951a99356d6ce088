"""The job that compiles what is otherwise compiled on first use: the fused step, ranking, naming and UMAP."""

import numpy as np
import pyarrow as pa

from workbench.files import Json
from workbench.jobs.context import Context
from workbench.worker.embedding.fused.step import compile_step
from workbench.worker.embedding.ranking import compile_ranking
from workbench.worker.graphs.name_table import NameTable
from workbench.worker.maps.layout import lay_out


def work(context: Context) -> Json:
    context.phase("the training step")
    compile_step()
    compile_ranking()
    NameTable().encode(pa.array(range(2**16)).cast(pa.string()))
    context.phase("UMAP, which takes a few minutes, once")
    for count in (300, 5000):  # it takes another path for few points
        vectors = np.random.default_rng(0).random((count, 8), np.float32)
        lay_out(vectors, lay_out(vectors, vectors[:, :2], is_layout=False), is_layout=True)
    return {}
