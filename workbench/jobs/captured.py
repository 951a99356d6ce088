"""The history of a function that never calls `wb.report`, from the `captured` events of its worker.

Such an event has a `row`, whose `epoch` and `step` are there only if the output gave them; the `axis` and the position
`at` which it is drawn; whether it `joins` the row before; and the names that are still `doubted`. A name that stays
doubted, such as a number that is printed once, is in no curve and no column. Once the output has gone on to another
numbered fold, `fold` counts how often it has.
"""

from typing import TYPE_CHECKING

from workbench.store.files import Json

if TYPE_CHECKING:
    import pandas as pd

PLACES = ("epoch", "step", "seconds")  # of a row's columns, those that are no metrics


class CapturedRows:
    def __init__(self) -> None:
        self._rows: list[Json] = []
        self._names: dict[str, None] = {}

    def __bool__(self) -> bool:
        return bool(self._names)

    def add(self, event: Json) -> None:
        row = event["row"]
        self._names |= dict.fromkeys(name for name in row if name not in (*PLACES, *event.get("doubted", ())))
        if event.get("joins") and self._rows:
            self._rows[-1] |= row
        else:
            self._rows.append(row)

    def table(self) -> "pd.DataFrame":
        """Rows with no epoch take the next that is named, as a loop prints it at its end. With none, they count."""
        import pandas as pd

        table = pd.DataFrame([row for row in self._rows if not self._names.keys().isdisjoint(row)])
        if "epoch" not in table:
            table["epoch"] = range(1, len(table) + 1)
        elif table["epoch"].hasnans:
            table["epoch"] = table["epoch"].bfill().fillna(table["epoch"].ffill() + 1)
        if (table["epoch"] % 1 == 0).all():
            table["epoch"] = table["epoch"].astype(int)
        return table[[name for name in (*PLACES, *self._names) if name in table]]
