"""`wb.train`: hand data and a spec to their model family, and start the run."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from workbench.data.dataset import Dataset
from workbench.errors import SpecError
from workbench.graphs.edge_lists import read_edges
from workbench.graphs.pyg import is_pyg
from workbench.jobs import origin
from workbench.jobs.cluster import Cluster
from workbench.jobs.folder import JobFolder
from workbench.jobs.job import Job, new_job
from workbench.jobs.own_code import source_of
from workbench.jobs.run import checked_name, checked_threads
from workbench.models.data_copies import in_this_home
from workbench.models.family import Family, family_for, installed, package_of
from workbench.models.model import Model
from workbench.models.plans import checked_plan
from workbench.models.run import ModelRun, Resources
from workbench.models.run_params import RunParams, StoredInit
from workbench.models.spec import Spec, Trained
from workbench.store import home
from workbench.store.files import check_disk
from workbench.units import parse_memory


def train(
    data: Dataset | Any,
    spec: Spec[Trained] | None = None,
    *,
    name: str | None = None,
    memory: str | int | None = None,
    threads: int | None = None,
    device: str = "auto",
    on: Any = None,
    init: Model | None = None,
    freeze: bool = False,
) -> ModelRun[Trained]:
    """Start training in a worker, and return at once.

    data: what a reader such as `read_edges` returned, or torch_geometric's Data or HeteroData.
    spec: the settings, such as `Embedding(...)` or `GNN(...)`. By default, the usual model for this data.
    name: what to call the run.
    memory: a cap such as "2GB"; by default what the machine can spare. A graph is partitioned to fit it.
    threads: by default as many as the CPU quota allows.
    device: "auto" takes a CUDA GPU if there is one; or "cpu", "cuda" or one such as "cuda:1".
    on: a dask.distributed.Client. A partitioned embedding uses all its workers, and any other run one.
    init: an earlier model to start from. An embedding takes the vectors and relations of the same name, a GNN
        takes an embedding's vectors as features, and a SequenceCNN takes all layers but the last.
    freeze: leave what comes from `init` unchanged, and train only what is new.

    >>> wb.train(graph, wb.Embedding("distmult", dim=8, epochs=2), name="first").result()
    Model 'first': 120 entities in 8 dimensions
    To rerank, with reasons: wb.train(graph, wb.Reranker(), init=model)
    """
    data = read_edges(data) if is_pyg(data) else data
    family = family_for(data, spec)
    resources = Resources(parse_memory(memory), checked_threads(threads), device, None if on is None else Cluster(on))
    _check_init(init, freeze)
    data = family.data(data.path)
    given = spec or family.spec()
    with_defaults = family.defaults(given, data, init)
    run_name = checked_name(name, f"{with_defaults._title()} on {data.name}")
    data = in_this_home(data)
    with new_run(family, family._stored_as.run, run_name, with_defaults, given) as job:
        rows = data._folder.num_entities if family.has_vectors else 0
        plan = checked_plan(family.plan(with_defaults, data, resources.room, init), family.name, rows)
        stored_init = _stored_init(job.folder, init, freeze) if init else None
        params = RunParams(data=job.folder.refer_to(data.path), plan=plan, init=stored_init)
        request = resources.request(family, job.folder, params)
        check_disk(home.area("runs"), plan["disk"], "This run", "train a smaller model")
        job.start(request, on=resources.cluster)
    if params.warning:
        warnings.warn(params.warning, stacklevel=2)
    return ModelRun(job.folder.path)


def _check_init(init: object, freeze: bool) -> None:
    if not isinstance(init, Model) and (freeze or init is not None):
        problem = "freeze=True needs init=" if init is None else f"init= is a {type(init).__name__}"
        raise SpecError(f"{problem}: give an earlier model, from run.result() or wb.open_model.")


def _stored_init(job: JobFolder, init: Model, freeze: bool) -> StoredInit:
    return {"freeze": freeze, "graph": job.refer_to(init._paths["graph"]), "model": job.refer_to(init._paths["model"])}


@contextmanager
def new_run(family: Family, kind: str, name: str, spec: Spec[Any], given: Spec[Any]) -> Iterator[Job]:
    """Create a job that records its family's package, and the spec as it was `given`.

    Any class or function of the user's own in `spec` is stored among the job's inputs.
    """
    with new_job(kind, name, package=package_of(installed()[family])) as job:
        code = spec._code()
        if code:
            from workbench.jobs.pickling import pack_code

            pack_code(job.folder.inputs, code)
        plain = {key: value for key, value in given._given().items() if not callable(value)}
        arguments = {key: repr(value) for key, value in plain.items()} | dict.fromkeys(code, given._title())
        lines = "".join(f"    {key}={text},\n" for key, text in arguments.items())
        call = f"{type(given).__name__}(\n{lines})\n"
        sources_of_code = source_of(*code.values())[0]
        job.origin = origin.describe("spec", "\n".join([call, *sources_of_code]), plain)
        yield job
