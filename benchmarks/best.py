"""The best preset against published results."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import workbench as wb
from measuring import Row, knowledge_graph, trained


def knowledge(name: str, target: float, folder: Path) -> Iterator[Row]:
    model, took = trained(knowledge_graph(name), wb.Embedding(preset="best", seed=0))
    valid, test = model.evaluate("valid")["mrr"], model.metrics().loc["both"]
    figure = f"{test.mrr:.3f} (validation {valid:.3f}, popularity {test.baseline_mrr:.3f}) in {took / 60:.0f} min"
    yield f"{name}, MRR", figure, f"≥ {target} in an hour", test.mrr >= target and took <= 3600


ROWS = {name: partial(knowledge, name, target) for name, target in {"fb15k-237": 0.365, "wn18rr": 0.48}.items()}
