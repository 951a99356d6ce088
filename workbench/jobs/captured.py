"""Build the history of a function that never calls `wb.report`, from the metrics that it printed.

The worker parses the function's output, and emits `captured` events with these keys:

    row       the values. It has `epoch` and `step` only if the output gave them.
    axis, at  the x axis of the row's curves, and its position on that axis
    joins     whether the values belong to the row before
    doubted   the names that are not yet known to be metrics. One that stays doubted, such as a number that is printed
              once, gets no curve and no column.
    fold      how many times the output has moved on to another fit, such as a cross-validation fold; absent if never
"""

from typing import TYPE_CHECKING

from workbench.store.files import Json

if TYPE_CHECKING:
    import pandas as pd

PLACES = ("epoch", "step", "seconds")  # the columns that say when a row was printed; the others are metrics


class CapturedRows:
    def __init__(self) -> None:
        self._rows: list[Json] = []
        self._metric_names: dict[str, None] = {}  # an ordered set

    def __bool__(self) -> bool:
        return bool(self._metric_names)

    def add(self, event: Json) -> None:
        row = event["row"]
        not_metrics = (*PLACES, *event.get("doubted", ()))
        self._metric_names |= dict.fromkeys(name for name in row if name not in not_metrics)
        if event.get("joins") and self._rows:
            self._rows[-1] |= row
        else:
            self._rows.append(row)

    def table(self) -> "pd.DataFrame":
        """Return the rows that hold a metric.

        A row with no epoch takes the next epoch that is printed, since a loop prints that at its end. If no epoch was
        ever printed, the rows are numbered from 1.
        """
        import pandas as pd

        table = pd.DataFrame([row for row in self._rows if not self._metric_names.keys().isdisjoint(row)])
        if "epoch" not in table:
            table["epoch"] = range(1, len(table) + 1)
        elif table["epoch"].hasnans:
            table["epoch"] = table["epoch"].bfill().fillna(table["epoch"].ffill() + 1)
        if (table["epoch"] % 1 == 0).all():
            table["epoch"] = table["epoch"].astype(int)
        return table[[name for name in (*PLACES, *self._metric_names) if name in table]]
