"""The job that trains an embedding, on this machine or as the leader of tasks on a cluster."""

from workbench.families.embedding.settings import WALKS
from workbench.families.embedding.worker.train.trainer import Trainer
from workbench.models.worker.training import Training


def train(training: Training) -> None:
    if training.settings["model"] == WALKS:
        from workbench.families.embedding.worker.train.walks.trainer import WalkTrainer

        WalkTrainer(Trainer(training)).train()
    elif training.context.params["spread"]:
        from workbench.families.embedding.worker.train.distributed import Coordinator

        Coordinator(Trainer(training)).train()
    else:
        Trainer(training).train()
