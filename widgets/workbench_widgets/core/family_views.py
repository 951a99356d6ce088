"""What a model family adds to the shared views. Its `views` module may define any of these functions:

model_view(model) -> Widget            what a model displays; by default its map
data_view(data) -> Widget              what its data displays; by default how that was read
run_tabs(run) -> dict[str, Widget]     more tabs for the dashboard
report_section(run) -> Markup          more for the one-page report
run_inset(run) -> Callable | None      draws on one more of the axes in the run's picture
"""

import warnings
from contextlib import suppress
from typing import Any

from workbench.data.dataset import Dataset
from workbench.display import views
from workbench.errors import WorkbenchError
from workbench.models.family import family_for
from workbench.runs.sweeps.sweep import Sweep


def contribution(name: str, subject: object) -> Any:
    """What that function makes of a run, a model or data. None if there is no such function or family."""
    family = None
    with suppress(WorkbenchError):  # the handle's own text says what is missing
        family = family_for(subject) if isinstance(subject, Dataset) else getattr(subject, "family", None)
    if not (family and family.views) or isinstance(subject, Sweep):
        return None
    try:
        found = getattr(views(family.views), name, lambda _: None)(subject)
        return {**found} if found and name == "run_tabs" else found
    except WorkbenchError:
        raise
    except Exception as error:
        warnings.warn(f"{family.views}.{name} is left out: {error!r}. See views in help(wb.Family).", stacklevel=2)
        return None
