"""Keep apart the metrics that are printed under one name, on lines with different tags.

    Teacher: acc 0.9     teacher_acc          epoch 1 val_loss 0.5           val_loss
    Student: acc 0.5     student_acc          epoch 1 [EMA] val_loss 2.0     ema_val_loss

A tag that all of a name's lines have, such as a logger's name, stays out of it.
"""

from workbench.functions.worker.curves.lines import Reading

MOST_NAMES = 1000


class Tags:
    def __init__(self) -> None:
        self._first: dict[str, tuple[str, ...]] = {}  # by name, the tags of its first line
        self._shared: dict[str, set[str]] = {}  # by name, once it has come with other tags: those that both lines had
        self._uncounted: set[str] = set()  # the names that no line has given with an epoch or a step

    def tell_apart(self, metrics: dict[str, float], line: Reading) -> tuple[dict[str, float], dict[str, str]]:
        """Return a line's metrics under their full names, and the new name of each curve that now needs its tags."""
        named, renamed, tags = {}, {}, line.tags
        for name, value in metrics.items():
            if name not in self._first and len(self._first) < MOST_NAMES:
                self._first[name] = tags
                self._uncounted.add(name)
            if line.has_counter and name in self._uncounted:  # a value from before training does not claim the name
                self._first[name] = tags
                self._uncounted.remove(name)
            first = self._first.get(name, tags)
            if tags != first and name not in self._shared:
                self._shared[name] = set(tags) & set(first)
                if (full_name := self._full_name(name, first)) != name:
                    renamed[name] = full_name
            named[self._full_name(name, tags) if name in self._shared else name] = value
        return named, renamed

    def _full_name(self, name: str, tags: tuple[str, ...]) -> str:
        return "_".join([*(tag for tag in tags if tag not in self._shared[name]), name])
