"""Choose what a SequenceCNN's spec leaves open, from the data's sizes alone."""

import math

from workbench.errors import SpecError
from workbench.families.dna.data import Sequences
from workbench.families.dna.model import SequenceModel
from workbench.families.dna.spec import PER_LAYER, SequenceCNN, for_each_layer
from workbench.models.model import Model
from workbench.models.plans import Plan, completed, disk_for_network, random_seed
from workbench.models.spec import constant_defaults
from workbench.store.files import Json
from workbench.units import MB

BASE_MEMORY = 550 * MB
SHAPE = ("conv_filters", "conv_filter_sizes", "conv_filter_strides", "pool_width", "pool_op", "hidden_units")


def make_plan(spec: SequenceCNN, data: Sequences, room: int, init: Model | None) -> Plan:
    facts, given = data._facts, spec._given()
    if not facts["targets"] or facts["splits"].get("train", 0) < 2:
        raise SpecError(
            "These sequences have no targets, or none for training. Import them with targets= and a train split."
        )
    if init:
        given = _continuing(given, init, facts["length"])
    settings = {**choose(given, facts), "length": facts["length"]}
    if settings["target_type"] == "binary" and not facts["binary"]:
        raise SpecError('target_type="binary" needs targets of 0 and 1, and these have other values. Use "continuous".')
    weights, _ = _sizes(settings, facts)
    moments = 0 if init else weights * (2 if settings["optimizer"] == "adam" else 1)  # `init`'s may be frozen
    return {
        "settings": settings,
        "estimate": memory_estimate(settings, facts),
        "disk": disk_for_network(weights, moments, settings["epochs"]),
        "remedy": "lower batch_size= or conv_filters=",
    }


def choose(given: Json, facts: Json) -> Json:
    length, count = facts["length"], facts["splits"]["train"]
    listed = [len(given[name]) for name in PER_LAYER["conv_filters"] if len(given.get(name, ())) > 1]
    layers = len(given["conv_filters"]) if "conv_filters" in given else next(iter(listed), 2 if length <= 250 else 3)
    width = 32 if count < 5000 else 64 if count < 200_000 else 128
    # The last pooling leaves a few positions, so that the dense layer knows roughly where a motif is.
    pools = [4] * (layers - 1) + [max(1, math.ceil(length / 4 ** (layers - 1) / 3))]
    chosen = constant_defaults(SequenceCNN) | {
        "seed": random_seed(),
        "conv_filters": [2 * width, *[width] * (layers - 1)],
        "conv_filter_sizes": [15, *[5] * (layers - 1)],
        "pool_width": pools,
        "hidden_units": [max(2 * width, 2 * len(facts["targets"]))],
        "target_type": "binary" if facts["binary"] else "continuous",
        "batch_size": 128 if count >= 5000 else 32,
    }
    return for_each_layer(completed(chosen, given))


def memory_estimate(settings: Json, facts: Json) -> int:
    weights, activations = _sizes(settings, facts)
    rows = 200 * sum(facts["splits"].values()) + 16 * facts["splits"].get("valid", 0) * len(facts["targets"])
    return BASE_MEMORY + 48 * weights + 32 * activations * max(128, settings["batch_size"]) + rows


def _sizes(settings: Json, facts: Json) -> tuple[int, int]:
    """The network's weights, and the activations of its convolutions for one sequence."""
    length, inputs, weights, activations = facts["length"], 4, 0, 0
    for filters, size, stride, pool in zip(*(settings[name] for name in SHAPE[:4]), strict=True):
        weights, length = weights + inputs * filters * size, math.ceil(length / stride)
        activations, length, inputs = activations + length * filters, math.ceil(length / pool), filters
    inputs *= length
    for units in (*settings["hidden_units"], len(facts["targets"])):
        weights, inputs = weights + inputs * units, units
    return weights, activations


def _continuing(given: Json, init: Model, length: int) -> Json:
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
