"""Bring the events and summaries that older releases stored up to date, as they are read.

Those releases gave an embedding's grid of buckets (the edges between two partitions) its own kinds of event, and its
own fields in `summary.json`. Today it is in `panel`, the dict in a run's progress that is for a family's own views,
under the same names as those fields.
"""

from workbench.store.files import Json

MOVED_TO_PANEL = ("layout", "buckets", "swap_seconds", "train_seconds")


def upgrade_event(event: Json, panel: Json) -> Json:
    """Return the event in today's form. `panel` is what the events before it have made of the panel."""
    match event["kind"]:
        case "layout":
            is_new = event["layout"] != panel.get("layout")
            return {"kind": "panel_update", "put": {"layout": event["layout"], "buckets": {}} if is_new else {}}
        case "buckets":
            return {"kind": "panel_update", "merge": {"buckets": event["buckets"]}}
        case "time":
            return {"kind": "panel_update", "add": {"swap_seconds": event["swap"], "train_seconds": event["train"]}}
    return event


def upgrade_summary(progress: Json) -> Json:
    """Return the fields of a stored `Progress` in today's form."""
    fields = {name: value for name, value in progress.items() if name not in MOVED_TO_PANEL}
    if progress.get("layout"):  # every run stored these fields, but only an embedding filled them
        fields["panel"] = {name: progress[name] for name in MOVED_TO_PANEL}
    return fields
