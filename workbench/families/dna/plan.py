"""Choose what a SequenceCNN's spec leaves open, from the data's sizes alone.

`room` is the bytes of host memory that the run may use, and `init` is the model that it starts from, if any.
"""

import math
from dataclasses import replace
from typing import cast

from workbench.errors import SpecError
from workbench.families.dna.data import Sequences
from workbench.families.dna.model import SequenceModel
from workbench.families.dna.settings import AUGMENTATIONS, Settings
from workbench.families.dna.spec import PER_LAYER, SequenceCNN, for_each_layer
from workbench.models.model import Model
from workbench.models.plans import Plan, completed, disk_for_network, random_seed
from workbench.models.spec import constant_defaults
from workbench.store.files import Json
from workbench.units import MB

BASE_MEMORY = 550 * MB
SHORT = 250  # bases
# The settings that a network must share with `init` to take its weights.
SHAPE = ("conv_filters", "conv_filter_sizes", "conv_filter_strides", "pool_width", "pool_op", "hidden_units")


def make_plan(spec: SequenceCNN, data: Sequences, room: int, init: Model | None) -> Plan:
    summary, given = data._facts, spec._given()
    if not summary["targets"] or summary["splits"].get("train", 0) < 2:
        raise SpecError(
            "These sequences have no targets, or none for training. Import them with targets= and a train split."
        )
    if init:
        given = _with_shape_of(init, given, summary["length"])
    reasons = {name: "The run will try it on the validation split." for name in AUGMENTATIONS if name not in given}
    settings = Settings(**choose(given, summary), length=summary["length"], reasons=reasons)
    if settings.target_type == "binary" and not summary["binary"]:
        raise SpecError('target_type="binary" needs targets of 0 and 1, and these have other values. Use "continuous".')
    weights, _ = _network_size(settings, len(summary["targets"]))
    moments_per_weight = 2 if settings.optimizer == "adam" else 1
    moments = 0 if init else moments_per_weight * weights  # the layers of `init` may be frozen, and then have none
    # The trainer may do without pooling, which takes more memory.
    may_unpool = settings.length <= SHORT and not given.get("shift") and given.keys().isdisjoint(SHAPE)
    largest = replace(settings, pool_width=[1] * len(settings.pool_width)) if may_unpool else settings
    plan = {
        "settings": vars(settings),
        "may_unpool": may_unpool,
        "estimate": memory_estimate(largest, summary),
        "disk": disk_for_network(weights, moments, settings.epochs),
        "remedy": "lower batch_size= or conv_filters=",
    }
    return cast(Plan, plan)


def choose(given: Json, summary: Json) -> Json:
    """Give every setting of the spec a value. `summary` has the data's `length`, `splits`, `targets` and `binary`."""
    length, sequences = summary["length"], summary["splits"]["train"]
    layers = _count_convolutions(given, length)
    width = _width_for(sequences)
    # The last pooling leaves a few positions, so that the dense layer knows roughly where a motif is.
    last_pool = max(1, math.ceil(length / 4 ** (layers - 1) / 3))
    defaults = constant_defaults(SequenceCNN) | {
        **dict.fromkeys(AUGMENTATIONS),  # the trainer chooses them
        "seed": random_seed(),
        "conv_filters": [2 * width] + [width] * (layers - 1),
        "conv_filter_sizes": [15] + [5] * (layers - 1),
        "pool_width": [4] * (layers - 1) + [last_pool],
        "hidden_units": [max(2 * width, 2 * len(summary["targets"]))],
        "target_type": "binary" if summary["binary"] else "continuous",
        "batch_size": 128 if sequences >= 5000 else 32,
    }
    return for_each_layer(completed(defaults, given))


def _count_convolutions(given: Json, length: int) -> int:
    """Return the number of convolutions that the given lists imply, or else one that suits the sequences' length."""
    if "conv_filters" in given:
        return len(given["conv_filters"])
    for name in PER_LAYER["conv_filters"]:
        if len(given.get(name, ())) > 1:
            return len(given[name])
    return 2 if length <= SHORT else 3


def _width_for(sequences: int) -> int:
    """Return the filters in each convolution after the first, for this many training sequences."""
    if sequences < 5000:
        return 32
    return 64 if sequences < 200_000 else 128


def memory_estimate(settings: Settings, summary: Json) -> int:
    """Estimate the peak memory of a run, in bytes. `summary` is the description of the sequences in their manifest."""
    splits, targets = summary["splits"], len(summary["targets"])
    weights, activations = _network_size(settings, targets)
    # Bytes for each sequence, and for each prediction on the validation split.
    rows = 200 * sum(splits.values()) + 16 * splits.get("valid", 0) * targets
    return BASE_MEMORY + 48 * weights + 32 * activations * max(128, settings.batch_size) + rows


def _network_size(settings: Settings, targets: int) -> tuple[int, int]:
    """Count the network's weights, and the activations of its convolutions for one sequence."""
    weights = activations = 0
    length = settings.length
    inputs = 4  # channels, one for each base
    layers = (settings.conv_filters, settings.conv_filter_sizes, settings.conv_filter_strides, settings.pool_width)
    for filters, size, stride, pool in zip(*layers, strict=True):
        weights += inputs * filters * size
        length = math.ceil(length / stride)
        activations += length * filters
        length = math.ceil(length / pool)
        inputs = filters
    inputs *= length
    for units in (*settings.hidden_units, targets):
        weights += inputs * units
        inputs = units
    return weights, activations


def _with_shape_of(init: Model, given: Json, length: int) -> Json:
    """Add the architecture of an earlier network to the given settings. Raise SpecError if they contradict it."""
    if not isinstance(init, SequenceModel):
        raise SpecError("For a SequenceCNN, init= must be an earlier model of sequences.")
    old = init.settings
    if old["length"] != length:
        raise SpecError(
            f"init= takes {old['length']} bases, and these have {length}. Import them with length={old['length']}."
        )
    merged = for_each_layer({**{name: old[name] for name in SHAPE}, **given})
    for name in SHAPE:
        if list(merged[name]) != list(old[name]):
            raise SpecError(f"{name}={given[name]!r} differs from init's {old[name]!r}. Leave it out.")
    return merged
