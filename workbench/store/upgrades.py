"""Bring a stored manifest up to date as it is read, so that all other code sees only today's format.

The file itself is never changed. When a manifest gains a key, add here what its absence means.
"""

from collections.abc import Callable
from typing import Any

Manifest = dict[str, Any]


def _upgrade_data(manifest: Manifest) -> Manifest:
    defaults: Manifest = {"directed": True, "display_name": None, "label_types": {}, "survey": {}, "has_strata": False}
    report = {"summary": "", **manifest.get("report", {})}
    defaults |= {"identity": None, "images": None, "features_by_type": {}, "time": None}
    defaults["is_valid_by_pair"] = "valid" in manifest.get("splits", {}) and not _was_valid_given(manifest)
    return {**defaults, **manifest, "report": report}


def _was_valid_given(manifest: Manifest) -> bool:
    """Return whether validation edges came in a file, by a column, or with a set of OGB, which alone has a metric."""
    files = manifest.get("report", {}).get("files", [])
    return "metric" in manifest or any(file["split"] == "valid" or "split" in file.get("columns", {}) for file in files)


def _upgrade_job(manifest: Manifest) -> Manifest:
    return {"package": None, **manifest}


def _upgrade_model(manifest: Manifest) -> Manifest:
    return {"package": None, "metrics": {}, "device": "cpu", **manifest}


UPGRADE_BY_FILE_NAME: dict[str, Callable[[Manifest], Manifest]] = {
    "graph.json": _upgrade_data,
    "job.json": _upgrade_job,
    "model.json": _upgrade_model,
}


def upgrade(file_name: str, manifest: Manifest) -> Manifest:
    """Return the manifest with every key that today's format has."""
    return UPGRADE_BY_FILE_NAME[file_name](manifest)
