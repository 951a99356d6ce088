"""The query job: answer one kernel's questions until it goes away or falls silent."""

import os
import select
import traceback
from importlib import import_module
from typing import Any

from workbench.errors import WorkbenchError
from workbench.files import Json
from workbench.jobs.channel import Channel
from workbench.jobs.context import Context
from workbench.worker.room import room

IDLE_SECONDS = float(os.environ.get("WORKBENCH_QUERY_IDLE", 120))
# Each module's functions give a table, or else a message and its payload.
QUERIES = {
    "answers": ("edges", "vectors", "neighbors", "search"),
    "embedding.answers": ("predict", "relations_at", "score"),
    "cells.answers": ("barcode", "cell_scores", "expression", "gene_metrics", "markers"),
    "gnn.answers": ("confusion", "evaluate_nodes", "predict_nodes", "predicted_classes"),
    "gnn.applying": ("attention",),
    "sequences.answers": ("sequence_table", "stored_predictions", "target_curves", "target_metrics"),
    "sequences.applying": ("mutagenesis", "predict_sequences", "variants"),
    "sequences.motifs": ("filters", "motifs"),
    "embedding.evaluation": ("evaluate",),
    "loads": ("list_arrays", "read_slice"),
}


def work(context: Context) -> Json:
    channel = Channel.connect(context.params["address"])
    try:
        while select.select([channel.socket], [], [], IDLE_SECONDS)[0]:
            channel.send(*answer(channel.receive()[0]))
    except ConnectionError:
        pass
    return {}


def answer(message: Json) -> tuple[Json, Any]:
    name, arguments = message["query"], message["arguments"]
    room.set(message["room"])
    try:
        module = next(module for module, names in QUERIES.items() if name in names)
        found = getattr(import_module(f"workbench.worker.{module}"), name)(**arguments)
        return found if isinstance(found, tuple) else ({}, _as_bytes(found))
    except WorkbenchError as error:
        return {"error": type(error).__name__, "message": str(error)}, b""
    except FileNotFoundError as error:
        return {"error": "InputError", "message": f"{error.filename or error} is gone: it was deleted or moved."}, b""
    except Exception as error:
        return {"error": "WorkbenchError", "message": f"The query raised {error!r}.\n\n{traceback.format_exc()}"}, b""


def _as_bytes(table: Any) -> Any:
    import pyarrow as pa

    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()
