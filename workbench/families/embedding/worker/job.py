"""The job of an embedding's run, which trains a model or places new entities in one. It imports only what it needs."""

from pkgutil import resolve_name

from workbench.families.embedding.calls import EMBEDS
from workbench.models.worker.training import Training


def run(training: Training) -> None:
    function = "embed.job:embed" if EMBEDS in training.plan else "train.job:train"
    resolve_name(f"{__package__}.{function}")(training)
