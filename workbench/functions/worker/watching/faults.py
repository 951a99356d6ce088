"""Judge the layers of the latest samples. A false alarm is worse than a miss, so each rule wants several that agree."""

import math
import re
from collections.abc import Callable, Collection
from itertools import groupby, pairwise
from statistics import median

from workbench.functions.worker.watching.layers import SILENT_EXAMPLES, Layer, Reading
from workbench.jobs.health.finding import Finding

AGREEING = 3  # samples
DEAD_SHARE = 0.8  # healthy networks reach two thirds,
SOLVED_LOSS = 0.05  # and more once their loss is this low, since an easy task needs few units
SURELY_DEAD_SHARE = 0.97  # which counts even then, and after few examples
FEWEST_UNITS = FEWEST_LAYERS = 4
VANISHED = 1e-5  # the first layer's gradient, as a share of the largest
FADED, STILL = 2e-3, 1e-5  # a milder share counts if the layer's update-to-weight ratio is this low too
NEGLIGIBLE = 1e-6  # a norm, if all layers have less
MEANT_TO_BE_FIXED = re.compile(
    r"target|teacher|oracle|truth|frozen|fixed|pretrained|momentum|(?<![a-z])(ema|ref|true)(?![a-z])", re.IGNORECASE
)


def find(layers: list[Layer], losses: Collection[float]) -> list[Finding]:
    """Return the findings for the layers that the latest sample has, which come in the order of their networks."""
    layers = [layer for layer in layers if len(layer.readings) >= AGREEING]
    is_solved = median(losses) < SOLVED_LOSS
    dead = _dead_units(layers, is_solved=is_solved)
    is_blocked = dead and any(layer.latest.gradient == 0 for layer in layers)  # then the dead units are the cause
    messages = {
        "gradients_not_cleared": _not_cleared(layers),
        "parameters_not_trained": _idle_optimizer(layers) or _hidden(layers) or _left_out(layers) or _cut_off(layers),
        "dead_units": dead,
        "vanishing_gradients": "" if is_blocked else _vanishing(layers, is_solved=is_solved),
    }
    return [Finding(kind, message) for kind, message in messages.items() if message]


def is_doubtful(layers: list[Layer], findings: list[Finding]) -> bool:
    """Return whether the latest sample hints at a new fault, which a few more would settle."""
    hints = set()
    for layer in layers:
        if layer.latest.kept_its_gradient:
            hints.add("gradients_not_cleared")
        if layer.latest.dead_share is not None and (layer.silences > 0).mean() >= DEAD_SHARE:
            hints.add("dead_units")
    return bool(hints - {finding.kind for finding in findings})


def _always(layer: Layer, holds: Callable[[Reading], object]) -> bool:
    return all(map(holds, list(layer.readings)[-AGREEING:]))


def _listed(layers: list[Layer]) -> str:
    names = [layer.name.layer for layer in layers]
    if len(names) > 4:
        names[3:] = [f"{len(names) - 3:,} more layers"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _not_cleared(layers: list[Layer]) -> str:
    kept = [layer for layer in layers if sum(reading.kept_its_gradient for reading in layer.readings) >= AGREEING]
    if not kept:
        return ""
    return (
        f"The gradients of {_listed(kept)} are not cleared: backward() finds those of the step before, and adds to "
        "them, so each step follows the sum of all earlier gradients. Call optimizer.zero_grad() once for every "
        "optimizer.step(), before backward()."
    )


def _idle_optimizer(layers: list[Layer]) -> str:
    """No optimizer gets any gradient."""
    held = [layer for layer in layers if layer.latest.optimizer]
    if not held or not all(_always(layer, lambda now: not now.gradient and not now.update_ratio) for layer in held):
        return ""
    used = [layer for layer in layers if layer.latest.first_use is not None]
    spare = [layer for layer in used if layer.name.is_spare]
    if any(layer.latest.optimizer for layer in used):
        if any(layer.has_changed for layer in held) or _dead_units(layers, is_solved=False):
            return ""  # gradients are also zero once a hinge loss is met, or all units are dead
        if any(layer.latest.gradient == 0 for layer in held):
            return (
                f"No weight changes: the gradients of {_listed(held)} are all zero at optimizer.step(). Look for "
                "zero_grad() between backward() and the step, or for something flat before the loss, such as round() "
                "or a ReLU on the output."
            )
        return (
            f"No weight changes: the gradients of {_listed(held)} are empty by the time of optimizer.step(). "
            "Call optimizer.zero_grad() before backward(), and not between it and the step."
        )
    if spare:
        return (
            f"No weight changes: backward() reaches {_listed(spare)}, but the optimizer holds other weights, which get "
            "no gradient. Make the optimizer after the network is built, copied or replaced, from its parameters()."
        )
    if any(layer.has_changed for layer in held):
        return ""
    return (
        f"No weight changes: {_listed(held)} have no gradient at optimizer.step(). Call loss.backward() before it, "
        "and compute the loss from the network's output without detach(), item() or torch.tensor()."
    )


def _spare(layers: list[Layer]) -> list[Layer]:
    """Return the layers that get gradients, which no optimizer uses."""
    spare = [layer for layer in layers if layer.name.is_spare and not layer.has_changed]
    spare = [layer for layer in spare if _always(layer, lambda now: now.first_use is not None and not now.optimizer)]
    return [layer for layer in spare if not MEANT_TO_BE_FIXED.search(layer.name.layer)]


def _hidden(layers: list[Layer]) -> str:
    hidden = [layer for layer in _spare(layers) if layer.name.plain_container]
    if not hidden:
        return ""
    return (
        f"The weights of {_listed(hidden)} get gradients but never change: {hidden[0].name.plain_container} is a plain "
        "Python container, so parameters() leaves them out. Make it an nn.ModuleList, nn.ModuleDict or "
        "nn.ParameterList."
    )


def _left_out(layers: list[Layer]) -> str:
    """Leaving out a pretrained body is usual. So is a target network, which is a copy of one that is trained."""
    shapes: dict[str, list[object]] = {}
    for layer in layers:
        shapes.setdefault(layer.name.network, []).append(sorted(layer.shapes))
    trained = {layer.name.network for layer in layers if not layer.name.is_spare}
    copies = {name for name in shapes.keys() - trained if any(shapes[name] == shapes[other] for other in trained)}
    left_out = [layer for layer in _spare(layers) if layer.name.looks_untrained and layer.name.network not in copies]
    if not left_out or not any(trained):  # without a network in it, the optimizer has an input, such as a picture
        return ""
    return (
        f"The weights of {_listed(left_out)} get gradients but are in no optimizer, and still have their random "
        "starting values. Give them to the optimizer, after the network is complete. If they are meant to stay as they "
        "are, call requires_grad_(False) on them, which also saves time."
    )


def _cut_off(layers: list[Layer]) -> str:
    """An unused head has no gradient either. But nothing detaches it, and it does not come first."""
    cut = [layer for layer in layers if not layer.has_had_a_gradient and not layer.has_changed]
    cut = [layer for layer in cut if _always(layer, lambda now: now.optimizer and now.first_use is None)]
    cut = [layer for layer in cut if not MEANT_TO_BE_FIXED.search(layer.name.layer)]
    if detached := [layer for layer in cut if _always(layer, lambda now: now.detached_at)]:
        return (
            f"The weights of {_listed(detached)} are in the optimizer but get no gradient, since their output is "
            f"detached at {detached[0].latest.detached_at}. Remove that detach(), or freeze them with "
            "requires_grad_(False) if they are meant to stay as they are."
        )
    called = sorted(
        (layer for layer in layers if layer.latest.called is not None), key=lambda one: one.latest.called or 0
    )
    cut_ids = set(map(id, cut))
    runs = [(is_cut, list(run)) for is_cut, run in groupby(called, lambda layer: id(layer) in cut_ids)]
    if len(runs) < 2 or not runs[0][0] or runs[0][1][0].latest.called != 0:
        return ""
    return (
        f"The weights of {_listed(runs[0][1])} are used and in the optimizer, but get no gradient: the graph is cut "
        f"before {runs[1][1][0].name.layer}. Look there for .data, torch.tensor(), a NumPy array or argmax()."
    )


def _dead_units(layers: list[Layer], *, is_solved: bool) -> str:
    def is_dead(layer: Layer) -> bool:
        is_pruned = is_solved and (layer.first_dead_share or 0) < DEAD_SHARE
        limit = SURELY_DEAD_SHARE if is_pruned or layer.examples < SILENT_EXAMPLES else DEAD_SHARE
        return len(layer.silences) >= FEWEST_UNITS and _always(layer, lambda now: (now.dead_share or 0) >= limit)

    dead = list(filter(is_dead, layers))
    if not dead:
        return ""
    first, units = dead[0], len(dead[0].silences)
    share = first.latest.dead_share or 0
    others = f" So are most after {_listed(dead[1:])}." if dead[1:] else ""
    return (
        f"{round(share * units):,} of the {units:,} ReLU units after {first.name.layer} are dead ({share:.0%}): they "
        f"gave zero for all of the last {min(first.examples, SILENT_EXAMPLES)} examples sampled, so no gradient "
        f"reaches them.{others} Start again with a lower learning rate, scaled inputs and no large negative bias, "
        "or use LeakyReLU or GELU."
    )


def _vanishing(layers: list[Layer], *, is_solved: bool) -> str:
    reached = [layer for layer in layers if _always(layer, lambda now: None not in (now.gradient, now.first_use))]
    chains: dict[int | None, list[Layer]] = {}
    for layer in sorted(reached, key=lambda layer: layer.latest.first_use or 0):
        chains.setdefault(layer.latest.optimizer, []).append(layer)
    for chain in chains.values():
        first, top = chain[0], max(chain, key=lambda layer: layer.latest.gradient or 0)
        if _fades(chain):
            return (
                f"Gradients vanish on their way back: their norm falls from {top.latest.gradient:.1e} at "
                f"{top.name.layer} to {first.latest.gradient:.1e} at {first.name.layer}, so the first layers hardly "
                "learn. Use ReLU or GELU in place of sigmoid or tanh, initialise with nn.init.kaiming_normal_, or add "
                "normalisation or residual connections."
            )
        if len(chain) >= FEWEST_LAYERS and not is_solved and all(_always(layer, _is_negligible) for layer in chain):
            return (
                f"Gradients vanish in every layer from {first.name.layer} to {chain[-1].name.layer}: the largest norm "
                f"is {top.latest.gradient:.1e}, and the weights stand still. They are likely too small for a signal to "
                "pass. Initialise with nn.init.kaiming_normal_, or add normalisation or residual connections."
            )
    return ""


def _is_negligible(now: Reading) -> bool:
    return 0 < (now.gradient or 0) < NEGLIGIBLE and (now.update_ratio or 0) < STILL


def _fades(chain: list[Layer]) -> bool:
    """Return whether gradients shrink layer by layer. One sudden drop is a gate, or a layer that starts at zero."""
    samples = [[layer.readings[-age].gradient or 0.0 for layer in chain] for age in range(1, AGREEING + 1)]
    if not all(max(norms) > 0 and math.isfinite(sum(norms)) for norms in samples):
        return False
    is_still = _always(chain[0], lambda now: (now.update_ratio or 0) < STILL)
    if any(norms[0] / max(norms) > (FADED if is_still else VANISHED) for norms in samples):
        return False
    levels = [math.log10(norm) for norm in map(median, zip(*samples, strict=True)) if norm > 0]
    if len(levels) < FEWEST_LAYERS:
        return False
    half, heights = len(levels) // 2, sorted(levels)
    largest_drop = max(higher - lower for lower, higher in pairwise(heights))
    return median(levels[half:]) - median(levels[:half]) > 0.8 and largest_drop < 0.6 * (heights[-1] - heights[0])
