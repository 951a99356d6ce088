"""The job that trains cells: that of any embedding, and then a look at whether they part by sample."""

from workbench.families.cells.data import Cells
from workbench.families.cells.worker.mixing import advise
from workbench.families.cells.worker.scores import StoredCells
from workbench.families.embedding.worker.train import job
from workbench.graphs.worker.named import NamedGraph
from workbench.models.worker.training import Training


def train(training: Training) -> None:
    job.train(training)
    if not Cells(training.data.path)._is_study:
        graph = NamedGraph(training.data.path)
        folder = training.checkpoints.path(training.checkpoints.pointer()["best"])
        if advice := advise(graph, StoredCells(graph, folder)):
            training.context.emit("facts", facts={"advice": advice})
