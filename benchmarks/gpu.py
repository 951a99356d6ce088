"""The default embedding on a GPU, against the fused step on the same host's CPU. Without a GPU there are no rows."""

from collections.abc import Iterator
from pathlib import Path

import torch

import workbench as wb
from measuring import Row, epoch_seconds, knowledge_graph

EPOCHS = 6
PLACES = {"2 threads": {"device": "cpu", "threads": 2}, "all threads": {"device": "cpu"}, "GPU": {"device": "cuda"}}
CASES = (("umls", 200), ("wn18rr", 200), ("fb15k-237", 200), ("fb15k-237", 1000))


def measure(folder: Path) -> Iterator[Row]:
    if not torch.cuda.is_available():
        return
    for name, dim in CASES:
        graph, figures = knowledge_graph(name), []
        for place, resources in PLACES.items():
            run = wb.train(graph, wb.Embedding(dim=dim, epochs=EPOCHS, seed=0), **resources)
            figures.append(f"{place} {epoch_seconds(run):.2f} s (MRR {run.result().evaluate('valid')['mrr']:.3f})")
        yield (
            f"{name}, {dim} dimensions, an epoch beside an {torch.cuda.get_device_name()}",
            ", ".join(figures),
            "",
            True,
        )
