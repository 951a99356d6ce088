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
    pointer: Json  # empty for a run that has saved nothing
    damage: dict[int, Path]  # the epochs that are passed over, each with the file at fault

    @property
    def warning(self) -> str:
        return (
            f"{next(iter(self.damage.values()))} is damaged, so the run goes on from epoch {self.pointer['latest']}. "
            "Anything that is left of that checkpoint stays beside the others, in a folder named damaged-*."
        )


def find_start(checkpoints: Checkpoints, family: Family) -> Start:
    """Raises Damaged if there were checkpoints and none is whole: starting afresh would hide that they are lost."""
    if not (pointer := checkpoints.pointer()):
        return Start({}, {})
    damage: dict[int, Path] = {}
    earlier = [epoch for epoch in reversed(checkpoints.epochs()) if epoch < pointer["latest"]]
    for latest in (pointer["latest"], *earlier):
        if not (bad := damage_to_resuming(checkpoints.path(latest), family)):
            break
        damage[latest] = bad
    else:
        has_model = not damage_to_model(checkpoints.path(pointer["best"]), family)
        more = " No other checkpoint is whole, so nothing was started, and nothing was deleted."
        raise damaged(damage[pointer["latest"]], more + " result() still gives the model." * has_model, resumable=False)
    if (best := pointer["best"]) < latest and (bad := damage_to_model(checkpoints.path(best), family)):
        damage[best] = bad
    if best in damage:
        rows = checkpoints.rows_until(latest)
        state = checkpoints.state_after(rows[-1:] if best < latest else rows, latest)
        pointer = {**pointer, "best": latest, "state": state}
    return Start({**pointer, "latest": latest}, damage)


def damage_to_model(checkpoint: Path, family: Family) -> Path | None:
    return next(filter(None, (find_damage(checkpoint / name) for name in (MANIFEST, *family._model_files))), None)


def damage_to_resuming(checkpoint: Path, family: Family) -> Path | None:
    return damage_to_model(checkpoint, family) or find_damage(checkpoint, family.resuming_files)
