"""Run PyPI's torchbiggraph 1.0.0 in a folder: `python pbg_peer.py train|evaluate FOLDER [CONFIG_CHANGES_AS_JSON]`.

The last line printed is JSON. The two repairs below are at the top level because PBG spawns its workers,
which import this file again.
"""

import json
import os
import sys
import time
import types
import typing
from importlib import resources
from pathlib import Path

# PBG reads its version through pkg_resources, which setuptools no longer ships.
stand_in = types.ModuleType("pkg_resources")
stand_in.__dict__["resource_string"] = lambda package, name: resources.files(package).joinpath(name).read_bytes()
sys.modules["pkg_resources"] = stand_in

import torchbiggraph.schema  # noqa: E402


def unpack_optional(annotation: object) -> object:
    """PBG's own compares Optional[X] by identity, which fails on current Pythons."""
    inner = [argument for argument in typing.get_args(annotation) if argument is not type(None)]
    if len(inner) != 1 or annotation != typing.Optional[inner[0]]:  # noqa: UP045
        raise TypeError("Not an optional type")
    return inner[0]


torchbiggraph.schema.unpack_optional = unpack_optional


def train(config: dict[str, object]) -> dict[str, object]:
    from torchbiggraph.config import ConfigSchema
    from torchbiggraph.train import train_and_report_stats

    started, ends, losses = time.perf_counter(), [], []
    for _, _, stats, _ in train_and_report_stats(ConfigSchema.from_dict(config)):
        ends.append(time.perf_counter() - started)
        losses.append(stats.metrics.get("loss"))  # an empty bucket has none
    return {"bucket_ends": ends, "losses": losses, "seconds": time.perf_counter() - started}


def evaluate(config: dict[str, typing.Any]) -> dict[str, object]:
    from torchbiggraph.config import ConfigSchema
    from torchbiggraph.eval import do_eval_and_report_stats
    from torchbiggraph.filtered_eval import FilteredRankingEvaluator

    relations = [{**relation, "all_negs": True} for relation in config["relations"]]
    schema = ConfigSchema.from_dict({**config, "relations": relations, "num_uniform_negs": 0})
    started = time.perf_counter()
    evaluator = FilteredRankingEvaluator(schema, [str(path) for path in Path("edges").iterdir()])
    *_, (_, _, stats) = do_eval_and_report_stats(schema, evaluator=evaluator)
    return {**stats.metrics, "seconds": time.perf_counter() - started}


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    settings = {**json.loads(Path("config.json").read_text()), **json.loads(sys.argv[3] if sys.argv[3:] else "{}")}
    print(json.dumps({"train": train, "evaluate": evaluate}[sys.argv[1]](settings)))
