"""How runs differ: in their settings, their packages and commit, and their code."""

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

MOST_LINES = 400


def differences(runs: list[Run]) -> Markup:
    labels, origins = labels_of(runs), [run.origin for run in runs]
    settings = [_comparable(run) for run in runs]
    parts = [tag("h4", "Settings that differ"), _table(labels, settings) or markup.faint("None.")]
    if all(origins) and (listing := _table(labels, [_versions(origin) for origin in origins])):
        parts += [tag("h4", "Versions that differ"), listing]
    written = [(label, own["source"]) for label, own in zip(labels, origins, strict=True) if _is_code(own)]
    for label, source in written[:-1]:  # each against the oldest
        parts += [tag("h4", f"Code, from {written[-1][0]} to {label}"), _changes(written[-1][1], source)]
    if HIDDEN in str(settings) or any(HIDDEN in source for _, source in written):
        parts.append(tag("p", markup.faint("Keys, tokens, passwords and secrets are hidden, and are not compared.")))
    return markup.join(*parts)


def origin_section(origin: Json) -> Markup:
    if not origin:
        return markup.faint("The release that started this run did not record its code.")
    packages = ", ".join(f"{name} {version}" for name, version in origin["packages"].items())
    commit = _versions(origin)["git commit"]
    return markup.join(
        tag("pre", origin["source"] or "Its source could not be found, or is a library's.", cls="code"),
        tag("p", markup.faint(f"Git commit {commit}" if commit else "It was not started in a git repository.")),
        tag("details", tag("summary", "Packages"), markup.faint(packages)),
    )


def _is_code(origin: Json) -> bool:
    """A spec with no code of the user's differs in its settings alone."""
    return bool(origin) and (origin["form"] != "spec" or "\n\n" in origin["source"])


def _versions(origin: Json) -> Json:
    commit = origin["commit"] and origin["commit"][:10] + ", with changes" * bool(origin["modified"])
    return {"git commit": commit, **origin["packages"]}


def _table(labels: list[str], columns: list[Json]) -> Markup:
    names = dict.fromkeys(name for own in columns for name in own if name not in NO_SETTINGS)
    rows = (
        [name, *("–" if own.get(name) is None else summary.setting_text(name, own[name]) for own in columns)]
        for name in names
    )
    differing = [cells for cells in rows if len(set(cells[1:])) > 1]
    return tag("div", markup.table(["", *labels], differing), style="overflow:auto") if differing else Markup()


def _changes(old: str, new: str) -> Markup:
    if not (old and new):
        return markup.faint("The source of one of them is not known.")
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=2))[3:]
    kinds = {"+": "added", "-": "removed", "@": "faint"}
    shown = (tag("div", "…" if line[0] == "@" else line, cls=kinds.get(line[0], "")) for line in lines[:MOST_LINES])
    more = markup.faint(f"and {len(lines) - MOST_LINES:,} more lines") if len(lines) > MOST_LINES else ""
    return tag("pre", *shown, more, cls="code") if lines else markup.faint("It is the same.")


def _comparable(run: Run) -> Json:
    found: Json = {}
    with suppress(WorkbenchError):  # what is damaged cannot be compared
        found = {"data": None, **run.settings, "memory": run.resources["memory"]}
        if data := run.data:
            found["data"] = key = data.path.name[:6]  # two imports may have one name
            found["data"] = f"{data.name} ({DataFolder(data.path).num_entities:,} entities, {key})"
    return found
