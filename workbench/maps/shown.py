"""One frame of a map as it is displayed: its points with their metadata, their coordinates, and its captions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.maps.images import MapImages
from workbench.store.files import Json


@dataclass(frozen=True, eq=False)
class Shown:
    key: str  # identifies this frame
    table: str  # identifies its points: frames with the same key here have the same entities in the same order
    points: pd.DataFrame  # the name and metadata of each point
    places: np.ndarray  # [points, 2]: their coordinates
    caption: str = ""
    titles: Sequence[Json] = ()  # of clusters: `text`, `x`, `y`, `size` and `level`
    step: int = 0  # its position among the frames that were recorded during training
    is_sample: bool = False
    trust: str = ""  # a sentence on how many true neighbours the picture keeps
    pins: Sequence[Json] = ()  # points that are always marked: a `title`, `x` and `y`
    labeled: Sequence[str] = ()  # the columns of the user's own labels, which may differ between frames of one table
    added: int = 0  # how many of the points, the last ones, are from `EmbeddingMap.add`
    hidden_types: Sequence[str] = ()  # entity types that are not drawn at first, such as the genes beside cells
    changing: Sequence[str] = ()  # further columns in which frames of one table may differ, such as a reported loss
    images: MapImages | None = None

    @property
    def own_points(self) -> pd.DataFrame:
        """The points without those that were added."""
        return self.points.iloc[: len(self.points) - self.added]

    def rows(self, indices: np.ndarray) -> pd.DataFrame:
        """Return these rows of `points`, with their `x` and `y`."""
        rows = self.points.iloc[indices].reset_index(drop=True)
        for name in rows.select_dtypes("string"):  # users get text in pandas' default type, not in Arrow's
            rows[name] = rows[name].to_numpy(object, na_value=None)
        return rows.assign(x=self.places[indices, 0], y=self.places[indices, 1])

    def matching(self, other: "Shown", rows: np.ndarray) -> np.ndarray:
        """Return the rows of this frame that hold the same entities as `rows` of `other`."""
        keys = [key for key in ("type", "name") if key in self.points and key in other.points]
        wanted = other.points[keys].iloc[rows]
        same_name = np.flatnonzero(self.points["name"].isin(wanted["name"]))
        candidates = pd.MultiIndex.from_frame(self.points[keys].iloc[same_name])
        return same_name[candidates.isin(pd.MultiIndex.from_frame(wanted))]
