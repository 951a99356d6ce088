"""The points that are lassoed, clicked or found on a map, as one immutable value. A `MapSource` holds it.

A frame is the 2-D coordinates of the points of a map at one moment.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.data.layout import ENTITY
from workbench.maps.shown import Shown


@dataclass(frozen=True, eq=False)
class Selection:
    shown: Shown  # the frame in which it was made
    rows: np.ndarray  # of that frame, ascending
    added: pd.DataFrame | None = None  # search hits that a sampled frame lacks, if there are any

    def __post_init__(self) -> None:
        self.rows.flags.writeable = False

    @property
    def is_empty(self) -> bool:
        return not len(self.rows) and self.added is None

    def to_frame(self) -> pd.DataFrame:
        """Return a new table of the selected points, with their metadata, `x` and `y`. Added hits come first."""
        table = self.shown.rows(self.rows)
        if self.added is not None:
            added = self.added.astype(dict.fromkeys(self.added.select_dtypes("string"), object))
            table = pd.concat([added, table], ignore_index=True) if len(table) else added
        return table.drop(columns=ENTITY, errors="ignore")


def empty_table(shown: Shown | None) -> pd.DataFrame:
    """Return a table with no rows, and the columns that a selection in this frame would have."""
    if shown is None:
        return pd.DataFrame(columns=["name", "x", "y"])
    return Selection(shown, np.zeros(0, int)).to_frame()
