"""The thorough preset against published results."""

from collections.abc import Iterator
from pathlib import Path

import workbench as wb
from measuring import Row, knowledge_graph, seconds

# Each graph's target, and what its validation edges chose in place of the preset's own value.
GRAPHS = {"fb15k-237": (0.35, {}), "wn18rr": (0.46, {}), "fb15k": (0.79, {"regularization": 0.003})}


def measure(folder: Path) -> Iterator[Row]:
    for name, (target, changes) in GRAPHS.items():
        run = wb.train(knowledge_graph(name), wb.Embedding(preset="thorough", seed=0, **changes), threads=2)
        took, model = seconds(run.wait), run.result()
        valid, test = (model.evaluate(split) for split in ("valid", "test"))
        figure = (
            f"{test['mrr']:.3f} (validation {valid['mrr']:.3f}, Hits@10 {test['hits@10']:.3f}) in {took / 60:.1f} min"
        )
        yield f"filtered test MRR on {name}", figure, f"≥ {target} in 20 min", test["mrr"] >= target and took <= 1200
