"""The job of an embedding's run, which trains a model or places new entities in one. It imports only what it needs."""

from workbench.families.embedding.calls import EMBEDS
from workbench.jobs.remote import load
from workbench.models.worker.training import Training


def run(training: Training) -> None:
    function = "embed.job:embed" if EMBEDS in training.plan else "train.job:train"
    load(f"{__package__}.{function}")(training)
