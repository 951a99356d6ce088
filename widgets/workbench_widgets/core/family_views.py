"""What a model family adds to the shared views. Its `views` module may define any of these functions:

model_view(model) -> Widget            what a model displays; by default its map
data_view(data) -> Widget              what its data displays; by default how that was read
run_tabs(run) -> dict[str, Widget]     extra tabs for the dashboard
report_section(run) -> Markup          an extra section for the one-page report
run_inset(run) -> Callable | None      draws on an extra Axes in the run's figure
link_reasons(model) -> Callable        explains a link, in the explorer of a family that builds on the embedding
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
    """Call the function `name` of the subject's family on the subject, which is a run, a model or data.

    Return None if there is no such family or function. If the function has a bug, warn and return None.
    """
    family = None
    with suppress(WorkbenchError):  # the handle's repr says what is missing
        family = family_for(subject) if isinstance(subject, Dataset) else getattr(subject, "family", None)
    if not (family and family.views) or isinstance(subject, Sweep):
        return None
    try:
        module = views(family.views)
        if not hasattr(module, name):
            return None
        result = getattr(module, name)(subject)
        if result and name == "run_tabs":
            return {**result}  # anything but a mapping fails here, and gets the warning
        return result
    except WorkbenchError:
        raise
    except Exception as error:
        warnings.warn(f"{family.views}.{name} is left out: {error!r}. See views in help(wb.Family).", stacklevel=2)
        return None
