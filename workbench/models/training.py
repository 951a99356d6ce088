"""`wb.train`: hand data and a spec to their model family, and start the run."""

from importlib import import_module
from typing import Any

from workbench.embedding.spec import Embedding
from workbench.errors import InputError, SpecError
from workbench.gnn.spec import GNN
from workbench.graphs.graph import Graph
from workbench.jobs.cluster import Cluster
from workbench.jobs.job import new_job
from workbench.model import Model
from workbench.model_run import Resources
from workbench.registry import open_run
from workbench.rules import Spec
from workbench.run import Run, checked_name, checked_threads
from workbench.sequences.data import Sequences
from workbench.sequences.spec import SequenceCNN
from workbench.units import parse_memory

# Each spec's kind of job, its kind of data, and the module with its `first_request`.
FAMILIES: dict[type[Spec], tuple[str, type, str]] = {
    Embedding: ("train", Graph, "workbench.embedding.training"),
    GNN: ("train_gnn", Graph, "workbench.gnn.training"),
    SequenceCNN: ("train_cnn", Sequences, "workbench.sequences.training"),
}


def train(
    data: Graph | Sequences,
    spec: Spec | None = None,
    *,
    name: str | None = None,
    memory: str | int | None = None,
    threads: int | None = None,
    device: str = "auto",
    on: Any = None,
    init: Model | None = None,
    freeze: bool = False,
) -> Run:
    """Start training in a worker, and return at once.

    memory: a cap such as "2GB"; by default what the machine can spare. A graph is partitioned to fit it.
    threads: by default as many as the CPU quota allows.
    device: "auto" takes a CUDA GPU if there is one; or "cpu", "cuda" or one such as "cuda:1".
    on: a dask.distributed.Client. A partitioned embedding uses all its workers, and any other run one.
    init: an earlier model to start from. An embedding takes the vectors and relations of the same name, a GNN
        takes an embedding's vectors as features, and a SequenceCNN takes all layers but the last.
    freeze: leave what comes from `init` unchanged, and train only what is new.
    """
    spec = checked_spec(data, spec)
    kind, _, module = FAMILIES[type(spec)]
    resources = Resources(parse_memory(memory), checked_threads(threads), device, None if on is None else Cluster(on))
    if not isinstance(init, Model) and (freeze or init is not None):
        what = "freeze=True needs init=" if init is None else f"init= is a {type(init).__name__}"
        raise SpecError(f"{what}: give an earlier model, from run.result() or wb.open_model.")
    spec = spec._suited_to(data._folder, init)
    with new_job("runs", kind, checked_name(name, f"{spec._title()} on {data._folder.manifest['name']}")) as job:
        request = import_module(module).first_request(job.folder, data._folder, spec, resources, init, freeze)
        job.start(request, on=resources.cluster)
    return open_run(job.folder.path)


def checked_spec(data: object, spec: object) -> Spec:
    """The spec, or the default one for this data."""
    fitting = [family for family, (_, wanted, _) in FAMILIES.items() if isinstance(data, wanted)]
    if not fitting:
        raise InputError(f"train takes imported data, and got {type(data).__name__}. Import it: wb.read_edges(...).")
    if spec is None:
        return fitting[0]()
    if not isinstance(spec, Spec) or type(spec) not in fitting:
        choices = " or ".join(f"wb.{family.__name__}(...)" for family in fitting)
        raise SpecError(f"spec must be a {choices} for this data, and it is {spec!r}.")
    return spec
