"""Find the checkpoint that a run can go on from, when some may be damaged. This only reads."""

from dataclasses import dataclass
from pathlib import Path

from workbench.models.checkpoints import Checkpoints
from workbench.models.family import Family
from workbench.models.model import MANIFEST
from workbench.store.checksums import find_damage
from workbench.store.damage import damaged
from workbench.store.files import Json


@dataclass(frozen=True)
class Start:
    """Where a run goes on from."""

    pointer: Json  # as `Checkpoints.pointer` gives it, but naming intact checkpoints; empty if nothing was saved
    damage: dict[int, Path]  # the epochs that are passed over, each with the damaged file

    @property
    def warning(self) -> str:
        return (
            f"{next(iter(self.damage.values()))} is damaged, so the run goes on from epoch {self.pointer['latest']}. "
            "Anything that is left of that checkpoint stays beside the others, in a folder named damaged-*."
        )


def find_start(checkpoints: Checkpoints, family: Family) -> Start:
    """Find the latest and the best checkpoint that are intact.

    Raise Damaged if there were checkpoints and none is intact, since starting afresh would hide that they are lost.
    """
    pointer = checkpoints.pointer()
    if not pointer:
        return Start({}, {})
    latest, damage = _latest_intact(checkpoints, pointer, family)
    best = pointer["best"]
    if best < latest:
        damaged_file = damage_to_model(checkpoints.path(best), family)
        if damaged_file:
            damage[best] = damaged_file
    if best in damage:  # the latest takes its place
        rows = checkpoints.rows_until(latest)
        state = checkpoints.state_after(rows[-1:] if best < latest else rows, latest)
        pointer = {**pointer, "best": latest, "state": state}
    return Start({**pointer, "latest": latest}, damage)


def _latest_intact(checkpoints: Checkpoints, pointer: Json, family: Family) -> tuple[int, dict[int, Path]]:
    """Return the latest epoch that can be resumed from, and a damaged file for each later one."""
    damage: dict[int, Path] = {}
    earlier = [epoch for epoch in reversed(checkpoints.epochs()) if epoch < pointer["latest"]]
    for epoch in (pointer["latest"], *earlier):
        damaged_file = damage_to_resuming(checkpoints.path(epoch), family)
        if not damaged_file:
            return epoch, damage
        damage[epoch] = damaged_file
    consequence = " No other checkpoint is intact, so nothing was started, and nothing was deleted."
    if not damage_to_model(checkpoints.path(pointer["best"]), family):
        consequence += " result() still gives the model."
    raise damaged(damage[pointer["latest"]], consequence, resumable=False)


def damage_to_model(checkpoint: Path, family: Family) -> Path | None:
    """Return the first damaged file of those that the checkpoint needs to serve as a model, or None."""
    for name in (MANIFEST, *family._model_files):
        if damaged_file := find_damage(checkpoint / name):
            return damaged_file
    return None


def damage_to_resuming(checkpoint: Path, family: Family) -> Path | None:
    """Return the first damaged file of those that resuming from the checkpoint needs, or None."""
    return damage_to_model(checkpoint, family) or find_damage(checkpoint, family.resuming_files)
