"""Start and resume the training of a graph embedding."""

from dataclasses import replace

from workbench import home
from workbench.checksums import find_damage
from workbench.embedding import planning
from workbench.embedding.folder import TrainingFolder
from workbench.embedding.model import EmbeddingModel
from workbench.embedding.settings import Settings
from workbench.embedding.spec import Embedding
from workbench.errors import SpecError
from workbench.files import Json, check_disk
from workbench.graphs.layout import GraphFolder
from workbench.jobs.cluster import connect
from workbench.jobs.folder import JobFolder
from workbench.jobs.job import Request
from workbench.model import Model
from workbench.model_run import ModelRun, Resources

SHARED_WITH_INIT = ("dim", "comparator", "dynamic", "bias", "global_embedding")


def first_request(
    job: JobFolder, graph: GraphFolder, spec: Embedding, resources: Resources, init: Model | None, freeze: bool
) -> Request:
    spec = _continuing(spec, init) if init else spec
    settings = planning.plan(spec, graph, resources.room)
    check_disk(home.area("runs"), planning.disk_estimate(settings, graph), "This run", "lower dim=")
    start = init and {"freeze": freeze, **{key: job.refer_to(path) for key, path in init._paths.items()}}
    return _request(job, {"graph": job.refer_to(graph.path), "spec": vars(spec), "init": start}, settings, resources)


class TrainingRun(ModelRun):
    _changeable = ("epochs", "patience", "lr", "relation_lr")

    def _is_complete(self) -> bool:
        has_holdout = self._job.request()["params"]["settings"]["holdout"]
        return super()._is_complete() and not (has_holdout and find_damage(TrainingFolder(self._job.folder).holdout))

    def _replan(self, params: Json, changes: Json, resources: Resources) -> Request:
        settings, spec = Settings(**params["settings"]), Embedding(**{**params["spec"], **changes})
        fresh = planning.plan(replace(spec, seed=settings.seed), self._graph)
        followers = {"epochs": ("epochs", "patience"), "lr": ("lr", "relation_lr")}
        changed = {key: getattr(fresh, key) for name in changes for key in followers.get(name, (name,))}
        settings = planning.fit(replace(settings, **changed), self._graph, resources.room, spec)
        return _request(self._job.folder, {**params, "spec": vars(spec)}, settings, resources)


def _request(job: JobFolder, params: Json, settings: Settings, resources: Resources) -> Request:
    claim = planning.memory_estimate(settings, GraphFolder(job.resolve(params["graph"])))
    folder, spread = (
        TrainingFolder(job),
        resources.cluster.address if resources.cluster and settings.partitions > 1 else None,
    )
    if spread:
        connect(spread).close()  # as its coordinator will have to
    params = {**params, "settings": vars(settings), "spread": spread}
    return replace(resources.request(params, claim, [str(folder.own_edges), str(folder.rounds)]), leads=bool(spread))


def _continuing(spec: Embedding, init: Model) -> Embedding:
    """The spec of a warm start, which takes its model's shape from `init`."""
    if not isinstance(init, EmbeddingModel):
        raise SpecError("init= is a network, and an embedding can start from an earlier embedding only.")
    old, given = init._settings, spec._given()
    for name in SHARED_WITH_INIT:
        if given.setdefault(name, getattr(old, name)) != getattr(old, name):
            raise SpecError(f"{name}={given[name]!r} differs from init's {getattr(old, name)!r}. Leave it out.")
    if spec.model != old.model:
        raise SpecError(f"model={spec.model!r} differs from init's {old.model!r}. Leave it out.")
    return Embedding(**{"operator": old.operator, "max_norm": old.max_norm, **given})
