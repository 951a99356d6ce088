"""The job that trains an embedding: on random walks, as the coordinator of Dask tasks, or on this machine."""

from workbench.families.embedding.settings import WALKS
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.embedding.worker.train.trainer import Trainer
from workbench.graphs.worker.store import StoredGraph
from workbench.models.worker.training import Training


def train(training: Training, reader: type[StoredModel] = StoredModel) -> None:
    """Train. A family that builds on the embedding passes its own `reader` of checkpoints."""
    train_epochs(training, reader)
    if training.best_epoch < training.epoch:  # the map ends with the epoch that is kept
        model = reader(StoredGraph(training.data.path), training.checkpoint_of(training.best_epoch))
        training.draw(training.best_epoch, model.for_map(training.sample), model.metric)


def train_epochs(training: Training, reader: type[StoredModel] = StoredModel) -> None:
    trainer = Trainer(training, reader)
    if trainer.settings.model == WALKS:
        from workbench.families.embedding.worker.train.walks.trainer import WalkTrainer

        WalkTrainer(trainer).train()
    elif cluster := training.cluster:
        from workbench.families.embedding.worker.train.distributed import Coordinator

        Coordinator(trainer, cluster).train()
    else:
        trainer.train()
