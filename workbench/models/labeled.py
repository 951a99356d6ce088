"""The members of every model that read its metadata and set labels."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.errors import InputError
from workbench.models.calls import ModelFiles

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from workbench.models.labels import Labels


class Labeled:
    """A base class of `Model`. It imports late, so that opening a model loads neither pandas nor pyarrow."""

    _paths: dict[str, Path]

    @property
    def metadata(self) -> "pd.DataFrame":
        """The imported columns and then your labels, each in its own type: a DataFrame indexed as `vectors()` is."""
        from workbench.models.metadata import Metadata

        metadata = Metadata(self._labels)
        return metadata.frame(None, metadata.source_order())

    def set_labels(self, column: str, labels: "Mapping[Any, Any] | pd.Series | None") -> None:
        """Store labels of your own with the data. They are in `metadata`, on its maps and in its exports.

        They outlast the kernel and `wb.clean`, and reading the same source again finds them.

        column: a new column, or one of your own. An imported column is never changed.
        labels: a dict or a Series by name. Other names keep their labels, and a missing value takes one away.
            None takes away the whole column.

        >>> pets = wb.read_vectors([[1, 0], [0.9, 0.1], [0, 1]], names=["cat", "dog", "fern"])
        >>> pets.set_labels("kingdom", {"cat": "animal", "fern": "plant"})
        >>> pets.metadata.loc["fern", "kingdom"]
        'plant'
        """
        from workbench.models import labeling

        if labels is None:
            labeling.remove_column(self._labels, column)
        elif isinstance(labels, Mapping) or (hasattr(labels, "to_frame") and hasattr(labels, "index")):
            labeling.label_names(self._labels, column, labels)
        elif hasattr(labels, "columns"):
            raise InputError(
                "set_labels takes one column, and got a table. Give dict(zip(names, labels)), from two of its columns, "
                "or table[column] if its index has the names."
            )
        else:
            raise InputError(
                f"set_labels takes a dict or a Series by name, and got a {type(labels).__name__}. For a label in "
                "each row of model.metadata, pass pd.Series(labels, model.metadata.index)."
            )

    def _metadata(self, columns: list[str] | None = None, entities: "np.ndarray | None" = None) -> "pd.DataFrame":
        """Return these columns of `metadata` for these entity numbers; by default for all, in their stored order."""
        from workbench.models.metadata import Metadata

        return Metadata(self._labels).frame(columns, entities)

    def _with_labels(self, files: ModelFiles) -> ModelFiles:
        """Tell a worker where the labels are. While the home is full, it has another home than the kernel."""
        return replace(files, labels=self._labels.folder)

    @property
    def _labels(self) -> "Labels":
        from workbench.models.labels import Labels

        return Labels.of(self._paths["graph"])
