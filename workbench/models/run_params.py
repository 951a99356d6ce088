"""The parameters that a training run stores in its request. They are parsed and written only here.

On disk they are one flat JSON object: the keys of the family's plan, and the workbench's own keys beside them.
"""

from dataclasses import dataclass
from typing import Self, TypedDict, cast

from workbench.models.plans import Plan
from workbench.store.files import Json

COMMON_KEYS = ("graph", "init", "spread", "share")  # the workbench's own. "graph" is `data`, and "spread" `scheduler`


class StoredInit(TypedDict):
    """The earlier model that a run starts from. Its paths are relative to the home if they lie in it."""

    freeze: bool
    graph: str  # the folder of the data that it was trained on
    model: str  # the folder of its checkpoint


@dataclass(frozen=True, kw_only=True)
class RunParams:
    """A training run's parameters. Defaults are for keys that a plan may leave out, or that older releases lack."""

    data: str  # the folder of the imported data, relative to the home if it lies there
    plan: Plan
    init: StoredInit | None = None
    scheduler: str | None = None  # the address of the Dask scheduler, if the trainer leads tasks on its workers
    share: float | None = None  # the fraction of a Dask worker that the run, or each of its tasks, takes

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        plan = {key: value for key, value in stored.items() if key not in COMMON_KEYS}
        return cls(
            data=stored["graph"],
            plan=cast(Plan, plan),
            init=stored.get("init"),
            scheduler=stored.get("spread"),
            share=stored.get("share"),
        )

    def to_json(self) -> Json:
        stored: Json = {"graph": self.data, "init": self.init, **self.plan, "spread": self.scheduler}
        if self.share is not None:
            stored["share"] = self.share
        return stored

    @property
    def settings(self) -> Json:
        return self.plan["settings"]

    @property
    def given_settings(self) -> Json:
        """The settings as the user gave them, if the plan kept those, and else all settings."""
        return self.plan.get("spec", self.settings)

    @property
    def warning(self) -> str:
        return self.plan.get("warning", "")

    @property
    def scratch(self) -> list[str]:
        return self.plan.get("scratch", [])

    @property
    def is_distributed(self) -> bool:
        return self.plan.get("is_distributed", False)
