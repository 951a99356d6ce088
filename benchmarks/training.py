"""Training speed against PyPI's torchbiggraph, and how soon the library answers."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import workbench as wb
from measuring import Row, alternately, epoch_seconds, knowledge_graph, python, seconds

PBG_SETTINGS = {
    "relations": [{"name": "all", "lhs": "entity", "rhs": "entity", "operator": "complex_diagonal"}],
    "dimension": 100,
    "num_batch_negs": 50,
    "num_uniform_negs": 50,
    "comparator": "dot",
    "loss_fn": "softmax",
    "lr": 0.1,
    "num_epochs": 3,
    "workers": 2,
    "eval_fraction": 0,
    "hogwild_delay": 0,
}
TIMED_START = """
import sys, time
started = time.perf_counter()
import workbench as wb
imported = time.perf_counter()
graph = wb.datasets.wordnet()
before = time.perf_counter()
run = wb.train(graph)
print(imported - started, time.perf_counter() - before)
run.delete()
"""


def measure(folder: Path) -> Iterator[Row]:
    graph = knowledge_graph()
    exported, edges = graph.export(folder / "pbg"), graph.num_edges["train"]

    def theirs() -> float:
        shutil.rmtree(exported / "model", ignore_errors=True)
        ends = json.loads(python(Path(__file__).with_name("pbg_peer.py"), "train", exported, json.dumps(PBG_SETTINGS)))[
            "bucket_ends"
        ]
        return edges * (len(ends) - 1) / (ends[-1] - ends[0])

    spec = wb.Embedding(dim=100, batch_negatives=50, uniform_negatives=50, lr=0.1, epochs=5)
    pbg, ours = alternately(theirs, lambda: edges / epoch_seconds(wb.train(graph, spec, threads=2)))
    yield (
        "edges/s against torchbiggraph 1.0.0",
        f"{ours / pbg:.1f}× ({ours:,.0f} against {pbg:,.0f})",
        "≥ 3×",
        ours >= 3 * pbg,
    )

    run = wb.train(graph)
    took, mrr = seconds(run.wait), run.result().evaluate()["mrr"]
    yield "default FB15k-237 run", f"{took:.0f} s, test MRR {mrr:.3f}", "about 60 s, ≥ 0.32", took <= 66 and mrr >= 0.32

    importing, starting = (
        sorted(column)[1]
        for column in zip(*(map(float, python("-c", TIMED_START).split()) for _ in range(3)), strict=True)
    )
    yield "`import workbench`", f"{importing:.2f} s", "< 0.3 s", importing < 0.3
    yield "`wb.train` returns", f"{starting:.2f} s", "< 0.5 s", starting < 0.5
