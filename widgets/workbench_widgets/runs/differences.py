"""How runs differ: in their settings, their packages and commit, and their code.

A run's `origin` records the last three, as they were when it started. It is empty for a run from an early release.
"""

import difflib
from contextlib import suppress

from workbench.data.layout import DataFolder
from workbench.errors import WorkbenchError
from workbench.jobs.run import Run
from workbench.jobs.secret_names import HIDDEN
from workbench.runs.table import NO_SETTINGS
from workbench.store.files import Json
from workbench_widgets.core import markup
from workbench_widgets.core.markup import Markup, tag
from workbench_widgets.runs import summary
from workbench_widgets.runs.curves import labels_of

MAX_DIFF_LINES = 400
DIFF_CLASSES = {"+": "added", "-": "removed", "@": "faint"}  # the CSS class of a line, by its first character


def differences(runs: list[Run]) -> Markup:
    """Return the sections that compare the runs, which are given newest first."""
    labels = labels_of(runs)
    origins = [run.origin for run in runs]
    settings = [_comparable_settings(run) for run in runs]
    parts = [tag("h4", "Settings that differ"), _differing_rows(labels, settings) or markup.faint("None.")]
    if all(origins):
        versions_table = _differing_rows(labels, [_versions(origin) for origin in origins])
        if versions_table:
            parts += [tag("h4", "Versions that differ"), versions_table]

    sources = [(label, origin["source"]) for label, origin in zip(labels, origins, strict=True) if _has_code(origin)]
    if sources:
        *newer, (oldest_label, oldest_source) = sources
        changed = [(label, source) for label, source in newer if source != oldest_source or not source]
        if newer and not changed:
            parts += [tag("h4", "Code"), markup.faint("It is the same.")]
        for label, source in changed:
            parts += [tag("h4", f"Code, from {oldest_label} to {label}"), _code_diff(oldest_source, source)]
    if HIDDEN in str(settings) or any(HIDDEN in source for _, source in sources):
        parts.append(tag("p", markup.faint("Keys, tokens, passwords and secrets are hidden, and are not compared.")))
    return markup.join(*parts)


def origin_section(origin: Json) -> Markup:
    """Return the dashboard's Code tab: a run's source, git commit and package versions."""
    if not origin:
        return markup.faint("The release that started this run did not record its code.")
    packages = ", ".join(f"{name} {version}" for name, version in origin["packages"].items())
    commit = _versions(origin)["git commit"]
    return markup.join(
        tag("pre", origin["source"] or "Its source could not be found, or is a library's.", cls="code"),
        tag("p", markup.faint(f"Git commit {commit}" if commit else "It was not started in a git repository.")),
        tag("details", tag("summary", "Packages"), markup.faint(packages)),
    )


def _has_code(origin: Json) -> bool:
    """Say whether a run has user code to compare. A spec's source counts only if a blank line shows added code."""
    return bool(origin) and (origin["form"] != "spec" or "\n\n" in origin["source"])


def _versions(origin: Json) -> Json:
    """Return a run's git commit and the version of each package."""
    commit = origin["commit"]
    if commit:
        commit = commit[:10]
        if origin["modified"]:
            commit += ", with changes"
    return {"git commit": commit, **origin["packages"]}


def _differing_rows(labels: list[str], values_of_runs: list[Json]) -> Markup:
    """Return a table with a column for each run and a row for each value that differs, or nothing if none does."""
    names = dict.fromkeys(name for values in values_of_runs for name in values if name not in NO_SETTINGS)
    rows = []
    for name in names:
        row_values = [values.get(name) for values in values_of_runs]
        cells = ["–" if value is None else summary.setting_text(name, value) for value in row_values]
        if len(set(cells)) > 1:
            rows.append([name, *cells])
    if not rows:
        return Markup()
    return tag("div", markup.table(["", *labels], rows), style="overflow:auto")


def _code_diff(old: str, new: str) -> Markup:
    if not (old and new):
        return markup.faint("The source of one of them is not known.")
    diff = difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=2)
    lines = list(diff)[3:]  # without the two file headers and the first hunk's header
    if not lines:
        return markup.faint("It is the same.")
    parts = []
    for line in lines[:MAX_DIFF_LINES]:
        text = "…" if line[0] == "@" else line
        parts.append(tag("div", text, cls=DIFF_CLASSES.get(line[0], "")))
    if len(lines) > MAX_DIFF_LINES:
        parts.append(markup.faint(f"and {len(lines) - MAX_DIFF_LINES:,} more lines"))
    return tag("pre", *parts, cls="code")


def _comparable_settings(run: Run) -> Json:
    """Return a run's settings, with its data and its memory cap among them."""
    settings: Json = {}
    with suppress(WorkbenchError):  # what is damaged cannot be compared
        settings = {"data": None, **run.settings, "memory": run.resources["memory"]}
        if data := run.data:
            short_key = data.path.name[:6]  # two imports may have one name
            settings["data"] = short_key  # this stays if the data's manifest cannot be read
            settings["data"] = f"{data.name} ({DataFolder(data.path).num_entities:,} entities, {short_key})"
    return settings
