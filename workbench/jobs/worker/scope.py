"""The variables among which an eval runs."""

from workbench.errors import WorkbenchError
from workbench.store.files import Json


class Scope:
    """Variables that can be looked at, and changed in place, but not assigned."""

    def __init__(self, variables: Json) -> None:
        self._variables = variables

    def read(self) -> Json:
        return dict(self._variables)

    def assign(self, name: str, value: object) -> bool:
        """Set the work's variable of this name, or return False if it has none."""
        if name in self._variables:
            raise WorkbenchError(
                f"{name} belongs to the trainer, and cannot be assigned. Change it in place, or use another name. For "
                "the learning rate, call pause() and then resume(lr=...)."
            )
        return False
