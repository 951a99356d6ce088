"""Start and resume the training of a graph embedding."""

from dataclasses import replace

from workbench import home
from workbench.embedding import planning
from workbench.embedding.folder import TrainingFolder
from workbench.embedding.model import Model
from workbench.embedding.settings import Settings
from workbench.errors import InputError, SpecError, WorkbenchError
from workbench.files import Json, check_disk
from workbench.graphs.graph import Graph
from workbench.graphs.layout import GraphFolder
from workbench.jobs.admission import room_for_a_run
from workbench.jobs.checkpoints import Checkpoints
from workbench.jobs.job import Request, Standing, new_job
from workbench.run import Run, checked_name, checked_threads
from workbench.specs import Embedding
from workbench.units import parse_memory

CHANGEABLE = ("epochs", "patience", "lr", "relation_lr")
SHARED_WITH_INIT = ("dim", "comparator", "dynamic", "bias", "global_embedding")


def train(
    data: Graph,
    spec: Embedding | None = None,
    *,
    name: str | None = None,
    memory: str | int | None = None,
    threads: int | None = None,
    device: str = "auto",
    init: Model | None = None,
    freeze: bool = False,
) -> Run:
    """Start training in a worker, and return at once.

    memory: a cap such as "2GB"; by default what the machine can spare. A graph is partitioned to fit it.
    threads: by default as many as the CPU quota allows.
    init: an earlier model, whose vectors and relations are the start for those of the same name.
    freeze: leave what comes from `init` unchanged, and train only what is new.
    """
    if not isinstance(data, Graph):
        raise InputError(f"train takes a Graph, and got {type(data).__name__}. Import it first: wb.read_edges(...).")
    if not isinstance(spec, Embedding | None):
        raise SpecError(f"spec must be a wb.Embedding(...), and it is {spec!r}.")
    cap, threads, graph = parse_memory(memory), checked_threads(threads), data._folder
    _check_device(device)
    spec = _continuing(spec, init, freeze) if init is not None or freeze else spec or Embedding()
    settings = planning.plan(spec, graph, _room(cap))
    check_disk(home.area("runs"), planning.disk_estimate(settings, graph), "This run", "lower dim=")
    with new_job("runs", "train", checked_name(name, f"{settings.model} on {graph.manifest['name']}")) as job:
        folder = TrainingFolder(job.folder)
        start = init and {"freeze": freeze, **{key: folder.refer_to(path) for key, path in init._paths.items()}}
        params = {"graph": folder.refer_to(graph.path), "spec": vars(spec), "init": start}
        job.start(_request(folder, params, settings, cap, threads))
    return TrainingRun(job.folder.path)


class TrainingRun(Run):
    _subject = "Training"

    @property
    def _graph(self) -> GraphFolder:
        return GraphFolder(TrainingFolder(self._job.folder).resolve(self._job.request()["params"]["graph"]))

    @property
    def _checkpoints(self) -> Checkpoints:
        return Checkpoints(self._job.folder.checkpoints)

    def _kept(self) -> str:
        epoch = self._checkpoints.pointer().get("latest")
        return f"Epoch {epoch} is saved." if epoch else "No epoch was saved yet."

    def _next_request(self, params: Json, changes: Json, memory: int | None, threads: int | None) -> Request:
        _check_device(changes.pop("device", "auto"))
        settings, graph = Settings(**params["settings"]), self._graph
        for name, value in changes.items():
            if name not in CHANGEABLE and (name not in vars(settings) or value != getattr(settings, name)):
                raise SpecError(
                    f"{name} cannot change when a run is resumed; only {', '.join(CHANGEABLE)}, memory and threads "
                    "can. For anything else, start a new run with wb.train."
                )
        spec = Embedding(**{**params["spec"], **{name: changes[name] for name in CHANGEABLE if name in changes}})
        fresh, done = (
            planning.plan(replace(spec, seed=settings.seed), graph),
            self._checkpoints.pointer().get("latest", 0),
        )
        if changes.get("epochs") and fresh.epochs < done:
            raise SpecError(f"epochs={fresh.epochs} is the total, and {done} are done already. Give a larger number.")
        followers = {"epochs": ("epochs", "patience"), "lr": ("lr", "relation_lr")}
        changed = {
            key: getattr(fresh, key) for name in changes if name in CHANGEABLE for key in followers.get(name, (name,))
        }
        settings = planning.fit(replace(settings, **changed), graph, _room(memory), spec)
        return _request(TrainingFolder(self._job.folder), {**params, "spec": vars(spec)}, settings, memory, threads)

    def _result(self, standing: Standing) -> Model:
        return self._best_model()

    def _best_model(self, *, pin: bool = True) -> Model:
        while best := self._checkpoints.pointer().get("best"):
            if pin:
                self._checkpoints.pin(best)
            if self._checkpoints.pointer()["best"] == best:  # else a live run may have removed it before the pin
                holdout = TrainingFolder(self._job.folder).holdout
                return Model(self._graph.path, self._checkpoints.path(best), holdout, self.name)
        raise WorkbenchError("The run has not saved an epoch, so there is no model yet. Call run.resume() to carry on.")


def _request(
    folder: TrainingFolder, params: Json, settings: Settings, memory: int | None, threads: int | None
) -> Request:
    claim = planning.memory_estimate(settings, GraphFolder(folder.resolve(params["graph"])))
    return Request({**params, "settings": vars(settings)}, memory, threads, claim, [str(folder.own_edges)])


def _room(cap: int | None) -> int:
    room = room_for_a_run(home.locate())
    return min(cap, room) if cap else room


def _check_device(device: object) -> None:
    if device not in ("auto", "cpu"):
        raise SpecError(f'device={device!r} is not available: training runs on the CPU. Use "auto" or "cpu".')


def _continuing(spec: Embedding | None, init: object, freeze: bool) -> Embedding:
    """The spec of a warm start, which takes its model's shape from `init`."""
    if not isinstance(init, Model):
        what = "freeze=True needs init=" if init is None else f"init= is a {type(init).__name__}"
        raise SpecError(f"{what}: give an earlier model, from run.result() or wb.open_model.")
    old, given = init._settings, {k: v for k, v in vars(spec or Embedding()).items() if v is not None}
    for name in SHARED_WITH_INIT:
        if given.setdefault(name, getattr(old, name)) != getattr(old, name):
            raise SpecError(f"{name}={given[name]!r} differs from init's {getattr(old, name)!r}. Leave it out.")
    if given["model"] not in (old.model, Embedding().model):
        raise SpecError(f"model={given['model']!r} differs from init's {old.model!r}. Leave it out.")
    return Embedding(**{"operator": old.operator, "max_norm": old.max_norm, **given, "model": old.model})
