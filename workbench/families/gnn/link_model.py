"""The handle of a trained link predictor. Its checkpoints hold every node's vector, as an embedding's do."""

from dataclasses import replace
from typing import TYPE_CHECKING

from workbench.families.embedding.baselines import baselines_table
from workbench.families.embedding.model import EmbeddingModel
from workbench.families.embedding.settings import INHERITED
from workbench.families.gnn import calls
from workbench.models.calls import ModelFiles
from workbench.store.checksums import was_stored
from workbench.store.files import Json

if TYPE_CHECKING:
    import pandas as pd

READER = "workbench.families.embedding.worker.stored:StoredModel"


class LinkModel(EmbeddingModel):
    """A graph neural network that predicts links. It is asked and judged as an embedding is.

    >>> model = wb.train(graph, wb.GNN(task="links", hidden=8, epochs=2)).result()
    """

    @property
    def settings(self) -> Json:
        """All the settings that it was trained with."""
        return {name: value for name, value in super().settings.items() if name != "scoring"}

    def baselines(self, split: str = "test", *, k: int = 10, side: str = "both") -> "pd.DataFrame":
        """The model's `metrics`, beside those of the cosine of smoothed features and of an embedding's baselines.

        The cosine is left out if the nodes have no features.

        split, k, side: as for an embedding.

        >>> "popularity" in model.baselines().index
        True
        """
        return baselines_table(self, self._files, split, k, side, calls.link_baselines)

    @property
    def _files(self) -> ModelFiles:
        return replace(super()._files, reader=READER)

    def _own_files(self) -> list[str]:
        files = ["vectors.npy", "relations.npy", "globals.npy"]
        return [*files, INHERITED] if was_stored(self._files.folder / INHERITED) else files
