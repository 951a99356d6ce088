"""The job that trains an embedding, on this machine or as the leader of tasks on a cluster."""

from workbench.families.embedding.worker.trainer import Trainer
from workbench.models.worker.training import Training


def train(training: Training) -> None:
    if training.context.params["spread"]:
        from workbench.families.embedding.worker.distributed import Coordinator

        Coordinator(Trainer(training)).train()
    else:
        Trainer(training).train()
