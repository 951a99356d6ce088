"""The job that trains cells: that of any embedding, and then a check of whether they cluster by sample.

A study is data whose cells come in batches, such as donors.
"""

from workbench.families.cells.data import Cells
from workbench.families.cells.worker.mixing import advise
from workbench.families.cells.worker.scores import StoredCells
from workbench.families.embedding.worker.train import job
from workbench.graphs.worker.named import NamedGraph
from workbench.models.worker.training import Training


def train(training: Training) -> None:
    job.train(training, reader=StoredCells)
    if not Cells(training.data.path)._is_study:  # a study's batches are integrated already
        graph = NamedGraph(training.data.path)
        if advice := advise(graph, StoredCells(graph, training.best_checkpoint)):
            training.note(advice=advice)
