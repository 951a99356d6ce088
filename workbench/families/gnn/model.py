"""The handle of a trained node classifier.

A model's `_beside` is the folder of its run or export, which has the files that all epochs share. `_outputs(data)`
gives the files with the vectors and predictions for a graph, and `_vectors` gives those for the model's own graph.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from workbench.display import views
from workbench.errors import InputError
from workbench.families.gnn import calls
from workbench.families.gnn.link_model import LinkModel
from workbench.families.gnn.settings import ENCODING, REGRESSION_NODES
from workbench.graphs.graph import Graph
from workbench.io.questions import literal
from workbench.jobs import queries
from workbench.jobs.calls import Output
from workbench.jobs.folder import PICKLE
from workbench.jobs.remote import Call
from workbench.jobs.tasks import run_task
from workbench.models.calls import ModelFiles
from workbench.models.model import Model, Name, plain_name
from workbench.models.networks import NetworkModel
from workbench.store.files import Json
from workbench.units import counted

if TYPE_CHECKING:
    import pandas as pd

QUICK_EDGES = 2_000_000  # on more, label propagation takes long enough to need a job and a progress bar


class NodeModel(NetworkModel):
    """A trained graph neural network.

    >>> import numpy as np, pandas as pd
    >>> nodes = pd.DataFrame({"name": [f"n{n}" for n in range(120)], "label": ["a", "b", "c", "d"] * 30})
    >>> labelled = wb.read_edges(graph.edges(), nodes=nodes, features=np.eye(120))
    >>> model = wb.train(labelled, wb.GNN("gat", epochs=3)).result()
    """

    def evaluate(self, split: str = "test", *, data: Any = None) -> dict[str, float]:
        """`accuracy`, and `auc` for two classes or several labels, over `count` nodes.

        A "paths" model weighs its paths partly by validation nodes, so its figures on that split are optimistic. They
        come with `fitted_on`, the number of those nodes.

        split: "train", "valid" or "test".
        data: another Graph with the same features and columns. Without a split column, all its nodes count.

        >>> model.evaluate("test")["count"]
        24
        """
        if not isinstance(data, Graph | None):
            raise InputError("data= must be a Graph with the same features and label column.")
        is_training_graph = data is None or data.path == self.data.path
        features_are_embedding = (self._beside / "inputs" / "features").exists()
        if features_are_embedding and not is_training_graph:
            raise InputError(
                "This model's features are an embedding of its own graph, so it cannot be evaluated on another."
            )
        if not (is_training_graph or self.settings.get("is_inductive", True)):
            raise InputError(
                "This model describes the nodes that have no features by their edges in its own graph, so it cannot "
                'be evaluated on another. Give every type features, or train wb.GNN("gat") or wb.GNN("sage").'
            )
        metrics = queries.ask(calls.evaluate(self._outputs(data or self.data), split, is_training_graph))
        if split == "valid" and is_training_graph and self.settings["model"] == "paths":
            metrics["fitted_on"] = min(metrics["count"], REGRESSION_NODES)
        return metrics

    def baselines(self, split: str = "test") -> "pd.DataFrame":
        """The metrics of `evaluate`, beside those of a regression, the majority class and label propagation.

        The regression knows only the features, and is left out if there are none. Label propagation knows only the
        edges and the training labels.

        split: "train", "valid" or "test".

        >>> model.baselines().index.tolist()
        ['this model', 'logistic regression on the features', 'the majority class', 'label propagation']
        """
        import pandas as pd

        rows = {"this model": self.evaluate(split)}
        call = calls.baselines(self._files, split)
        rows |= queries.ask(call) if self.data.num_edges["train"] <= QUICK_EDGES else run_task("The baselines", call)
        table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")
        return table.drop(columns=["count", "fitted_on"], errors="ignore")

    def predict(self, names: Iterable[Name] | Name | None = None) -> "pd.DataFrame":
        """For each node its `predicted` class and the `confidence`, its true `label` and its `split`.

        With several labels, the probability of each takes the place of the first three. Any `display_name` comes first.

        names: one or several nodes; by default all, in the order of the node table.

        >>> list(model.predict("n1").columns)
        ['predicted', 'confidence', 'label', 'split']
        """
        frame = queries.ask_frame(calls.predict(self._vectors, self._plain_names(names)))
        return frame.set_index(["type", "name"] if "type" in frame else "name")

    def confusion(self, split: str = "test") -> "pd.DataFrame":
        """Counts of nodes, by true class down and predicted class across. With several labels, a row for each.

        split: "train", "valid" or "test".

        >>> model.confusion("valid").shape
        (4, 4)
        """
        return queries.ask_frame(calls.confusion(self._vectors, split)).astype(int)

    def attention(self, name: Name) -> "pd.DataFrame":
        """The `weight` that a node gives itself and each `neighbor` in each `layer` of a GAT, averaged over heads.

        name: the node.

        >>> list(model.attention("n1").columns)
        ['layer', 'neighbor', 'weight']
        """
        if self.settings["model"] != "gat":
            raise InputError('Only a GAT has attention weights. Train one with wb.GNN("gat").')
        return queries.ask_frame(calls.attention(self._files, plain_name(name)))

    def map(self, points: int | str | None = None, *, color: Any = None) -> Any:
        """The nodes' hidden vectors, coloured by true or predicted class.

        points, color: as for any model.

        >>> view = model.map()
        >>> view.close()
        """
        predicted = queries.ask_frame(calls.predicted_classes(self._vectors))
        return views().model_map(self, points, color, predicted)

    def __repr__(self) -> str:
        nouns = ("class", "classes") if len(self.settings["label"]) == 1 else ("label", "labels")
        outputs = counted(len(self.settings["classes"]), *nouns)
        return f"Model {self._name!r}: {outputs} for {counted(self.data.num_entities, 'node')}"

    @classmethod
    def _class_for(cls, settings: Json) -> type[Model]:
        return LinkModel if settings.get("task") == "links" else cls

    @property
    def _has_own_code(self) -> bool:
        return self.settings["model"] == "custom"

    def _shared_files(self) -> list[str]:
        if self.settings["model"] == "paths":
            return [ENCODING]
        return [f"inputs/{PICKLE}", "inputs/origin.json"] if self._has_own_code else []

    def _inference(self, files: ModelFiles) -> Callable[[Output], Call[None]]:
        return partial(calls.infer, files, self._search_path())

    def _exporter(self) -> Callable[[Output], Call[None]]:
        if not self._has_own_code:
            return super()._exporter()
        outputs = self._vectors.folder
        is_export = outputs == self._files.folder  # its code is then copied without being run, which needs no trust
        search_path = None if is_export else self._search_path()
        files = self._with_labels(self._files)
        return partial(calls.export_custom_network, files, outputs, self.data._files(), search_path)

    def _search_path(self) -> list[str] | None:
        """Return the module search path with which a worker may run a custom network. The model must be trusted."""
        if not self._has_own_code:
            return None
        if not self._is_trusted:
            raise InputError(
                f"This needs the network of {self._name!r}, which is code that its maker wrote and can do anything on "
                f"this machine. If you trust them, use wb.open_model({literal(str(self._beside))}, trust=True). An "
                "export of that model gives its vectors and predictions without trust."
            )
        from workbench.jobs.pickling import search_path

        return search_path()
