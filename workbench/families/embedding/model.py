"""The handle of a trained graph embedding. It checks arguments, and leaves the computing to workers."""

import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from workbench.data.layout import DEFAULT_TYPE, SPLITS
from workbench.errors import InputError, suggest
from workbench.families.embedding import arguments, calls
from workbench.families.embedding.baselines import baselines_table
from workbench.families.embedding.metrics import (
    GROUPINGS,
    QUICK_WORK,
    count_scores,
    estimate_metrics_work,
    metrics_table,
)
from workbench.families.embedding.new_entities import start_embedding
from workbench.families.embedding.settings import HOLDOUT, INHERITED
from workbench.graphs.edge_lists import read_edges
from workbench.graphs.graph import Graph
from workbench.io.questions import Question
from workbench.jobs import queries
from workbench.jobs.run import Run
from workbench.jobs.tasks import run_task
from workbench.models.model import Model, Name, plain_name
from workbench.store.checksums import stamps_in, was_stored
from workbench.store.files import Json
from workbench.units import counted, whole_number

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

QUICK_MULTIPLICATIONS = 1e11  # edges × entities × dim: a few seconds, which need no job and no progress bar

RERANK = "wb.train(graph, wb.Reranker(), init=model)"


class EmbeddingModel(Model):
    """A trained graph embedding. Wherever it takes a name, it also takes `(type, name)` or a unique display name.

    >>> run.result()
    Model 'complex on list': 120 entities in 8 dimensions
    To rerank, with reasons: wb.train(graph, wb.Reranker(), init=model)
    """

    def evaluate(self, split: str = "test", *, data: Any = None) -> dict[str, float]:
        """Rank each edge's head and tail among all entities, leaving out other known answers.

        Gives `mrr`, `mean_rank`, `hits@1`, `hits@3` and `hits@10` over `count` edges, of which `unseen` name an
        entity that had no training edge.

        split: "train", "valid" or "test". Training edges that the run held out are "valid".
        data: another Graph, or anything that `wb.read_edges` takes. Its edges that name something unknown to the
            model are counted as `skipped`. So are those that it has trained on, unless `split` is "train".

        >>> model.evaluate("test")["count"] == graph.num_edges["test"]
        True
        """
        if data is not None and not isinstance(data, Graph):
            # With several types, one name may stand for different entities as a head and as a tail.
            # So the edges of such a graph must keep their direction, even if it is undirected.
            is_symmetric = not self.data.directed and not self.data._folder.is_typed
            directed = False if is_symmetric else None
            try:
                data = read_edges(data, directed=directed)
            except Question:  # one about types needs no answer, since names are looked up in the model's types
                data = read_edges(data, directed=directed, types=(DEFAULT_TYPE, DEFAULT_TYPE))
        split = arguments.checked_split(split)
        call = calls.evaluate(self._files, split, None if data is None else data.path)
        if data is None and count_scores(self, split) * self.settings["dim"] <= QUICK_MULTIPLICATIONS:
            return queries.ask(call)
        return run_task("The evaluation", call)

    def metrics(self, split: str = "test", *, by: str | None = None, k: int = 10) -> "pd.DataFrame":
        """Tabulate the model's ranking metrics beside a popularity baseline, in the rows `both`, `tail` and `head`.

        `mrr` and `hits@k` are means over `count` ranks, one for each edge and side, filtered as in `evaluate`.
        `recall@k` and `ndcg@k` are means over distinct queries, and judge what `predict` gives when `exclude` lists
        the earlier splits. `baseline_mrr` and `baseline_recall@k` come from ranking the candidates by how many
        training edges they have in the relation.

        split: "train", "valid" or "test".
        by: group by "relation", or by the "degree" of the entity asked about. The index is then (group, side).
        k: the length of the list that hits, recall and NDCG judge.

        >>> list(model.metrics(k=20).columns)
        ['count', 'mrr', 'hits@20', 'recall@20', 'ndcg@20', 'baseline_mrr', 'baseline_recall@20']
        >>> model.metrics(by="relation").loc["near"].index.tolist()
        ['both', 'tail', 'head']
        """
        if by is not None and (not isinstance(by, str) or by not in GROUPINGS):
            raise InputError(f"by={by!r:.80} is not a way to group. {suggest(by, GROUPINGS)}")
        split = arguments.checked_split(split)
        k = whole_number("k", k, 1)
        files = self._files
        key = (split, k, stamps_in(files.folder))
        if key not in self._sums:
            call = calls.metrics(files, split, k)
            is_quick = estimate_metrics_work(self, split) <= QUICK_WORK
            self._sums[key] = queries.ask(call) if is_quick else run_task("The evaluation", call)
        return metrics_table(self._sums[key], by, k)

    def baselines(self, split: str = "test", *, k: int = 10, side: str = "both") -> "pd.DataFrame":
        """The model's `metrics`, beside those of methods that only count training edges, on the same queries.

        Beside popularity stands item-kNN for a bipartite graph, or Adamic-Adar for a plain one. Several relations get
        a vote of similar entities, and rules such as that an edge implies its reverse.

        split: "train", "valid" or "test".
        k: the length of the list that hits, recall and NDCG judge.
        side: what is predicted: "tail", "head" or "both". For recommendations from (user, item) edges, "tail".

        >>> model.baselines().index.tolist()
        ['this model', 'similar entities', 'rules of one edge', 'popularity']
        """
        return baselines_table(self, self._split_files, split, k, side)

    def predict(
        self,
        *,
        head: Name | Iterable[Name] | None = None,
        relation: str | None = None,
        tail: Name | Iterable[Name] | None = None,
        k: int = 10,
        known: bool = False,
        exclude: Iterable[str] | str | None = None,
        among: Iterable[Name] | Name | None = None,
    ) -> "pd.DataFrame":
        """Return the top-k tails of a head, or heads of a tail, as `name`, any `display_name`, and `score`.

        By default the edges of all splits are left out, so a test edge is never among the answers. To look for those,
        pass `exclude=["train", "valid"]`; `metrics` gives the recall of exactly such lists.
        In an undirected graph any entity may be given as the head or as the tail. An entity predicts itself only in a
        directed relation that has self-loops in training. One without a training edge is never an answer, and its own
        answers are the most popular ones: the column `ranked_by` then marks those rows, whose `score` is a number of
        edges.

        head, tail: give one of them. A list of names adds the column `query`, with k rows for each. A list of two
            that starts with a type is one name.
        relation: needed if the graph has several.
        k: the number of answers for each name.
        known: keep the edges that the graph has, unless `exclude` names their split, and mark them in a column.
        exclude: the splits whose edges are left out. By default all, or none with `known=True`.
        among: the candidates; by default all entities of the type that fits.

        >>> len(model.predict(head="n1", relation="near", k=5))
        5
        >>> model.predict(head=["n1", "n2"], relation="near", k=2, exclude=["train"])["query"].tolist()
        ['n1', 'n1', 'n2', 'n2']
        """
        if head is None and tail is None and relation is not None and self._can_be_reranked:
            raise InputError(
                "An embedding's scores do not compare between queries, so it cannot list a relation's surest missing "
                f"facts. Give head= or tail= too; or, for probabilities that do compare, call {RERANK}.result()."
            )
        if (head is None) == (tail is None):
            raise InputError("Give head= to predict tails, or tail= to predict heads, and not both.")
        given_side, side, given = ("tail", "head", tail) if head is None else ("head", "tail", head)
        request = self._prediction(side, relation, k, known, exclude, among)
        types = self.data._folder.type_names
        names = arguments.as_name_list(given_side, given, types)
        answers = queries.ask_frame(calls.predict(self._files, names, request))
        return answers.drop(columns="query") if arguments.is_one_name(given, types) else answers

    def score(self, triples: Any, *, side: str = "tail", unknown: str = "raise") -> "np.ndarray":
        """Return an array with each edge's score. In an undirected graph, head and tail may come in either order.

        triples: (head, relation, tail) tuples, or a DataFrame of them, or of two columns named after the two types.
        side: whether it is the score that ranks the "tail" or the "head".
        unknown: "raise" an error for an entity or a relation that the model never trained on, or give its edge "nan".

        >>> model.score([("n1", "near", "n5"), ("n1", "next", "n5")]).shape
        (2,)
        >>> model.score([("n1", "near", "a stranger")], unknown="nan").tolist()
        [nan]
        """
        if unknown not in ("raise", "nan"):
            raise InputError(f'unknown={unknown!r} must be the text "raise" or "nan".')
        import numpy as np

        side = arguments.checked_side(side)
        first_triple = None
        batch_scores = []
        for batch in arguments.batches_of_triples(triples, self.data._folder):
            if first_triple is None and batch:
                first_triple = batch[0]
            frame = queries.ask_frame(calls.score(self._files, batch, side, unknown == "nan"))
            batch_scores.append(frame["score"].to_numpy())
        scores = np.concatenate(batch_scores)
        if len(scores) > 1 and np.isnan(scores).all():
            warnings.warn(
                f"The model knows none of the {len(scores):,} edges. The first was read as (head, relation, tail) = "
                f"{first_triple}: check the order of the columns, and that whole numbers have not become floats.",
                stacklevel=2,
            )
        return scores

    def query_vectors(
        self,
        *,
        head: Name | Iterable[Name] | None = None,
        relation: str | None = None,
        tail: Name | Iterable[Name] | None = None,
        exact: bool = True,
    ) -> "pd.DataFrame":
        """Return a vector for each name, whose dot products with `vectors()` are the scores of `predict`.

        Search a vector index of the answers' type with them. A model whose scores are no dot products raises an error.

        head, tail: give one of them: a name, or a list of names.
        relation: needed if the graph has several.
        exact: with False, accept vectors that only put the answers in the order of their scores, by the model's own
            comparator: the dot product, the cosine or the distance.

        >>> scores = model.query_vectors(head="n1", relation="near") @ model.vectors().T
        >>> bool(abs(scores.loc["n1", "n5"] - model.score([("n1", "near", "n5")])[0]) < 1e-4)
        True
        """
        if (head is None) == (tail is None):
            raise InputError("Give head= to look for tails, or tail= to look for heads, and not both.")
        if self._vectors != self._files:
            raise InputError("This model's vectors() are not those that its scores come from. Use predict or score.")
        given_side, side, given = ("tail", "head", tail) if head is None else ("head", "tail", head)
        names = arguments.as_name_list(given_side, given, self.data._folder.type_names)
        relation = None if relation is None else str(relation)
        frame = queries.ask_frame(calls.query_vectors(self._files, names, relation, side, bool(exact)))
        frame.columns = range(frame.shape[1])
        return frame

    def embed(self, edges: Any, **options: Any) -> "Run[EmbeddingModel]":
        """Start a run that places new entities by their edges. Its model has the old entities too, as they were.

        Nothing is trained again. The new model knows the old and the new edges, so `predict` leaves out both.

        edges: anything that `wb.read_edges` takes, which is read as the model's graph was; or a Graph. The model must
            have trained their relations.
        options: `name`, `memory`, `threads` and `on`, as for `wb.train`; and arguments of `wb.read_edges`, such as
            `columns`, `header`, `nodes` or `test`.

        >>> larger = model.embed([("new", "near", "n1"), ("new", "near", "n5")]).result()
        >>> len(larger.predict(head="new", relation="near", k=3))
        3
        """
        if type(self) is not EmbeddingModel:
            raise InputError(
                f"A model of the family {self.family.name!r} cannot place new entities. Call embed on an embedding, or "
                "train on a graph of the old and the new edges."
            )
        return start_embedding(self, edges, options)

    def relations(self, *, side: str = "tail") -> "pd.DataFrame":
        """Return the parameters of each relation's operator, indexed by relation.

        A complex operator has its real parts first, and a matrix is laid out by rows. A row that is shorter than the
        others ends in NaN, and the operator "none" has no parameters.

        side: whether they are those that rank the "tail" or the "head". With `dynamic=False` both are the same.

        >>> model.relations().shape
        (2, 8)
        """
        frame = queries.ask_frame(calls.relations(self._files, arguments.checked_side(side)))
        return frame.set_axis(range(frame.shape[1]), axis=1).rename_axis("relation").copy()

    def paths(self, a: Name, b: Name, k: int = 5) -> "pd.DataFrame":
        """Find paths of up to four training edges, in either direction, between two entities, as evidence for a link.

        Gives `length`, the `path` in words, and its `edges` as (head, relation, tail). The shortest come first, and
        then those through entities with fewer edges. They come from the graph, so they do not explain a score.

        a, b: the two entities.
        k: the most paths to return.

        >>> list(model.paths("n1", "n2", k=3).columns)
        ['length', 'path', 'edges']
        """
        table = queries.ask(calls.paths(self._files, plain_name(a), plain_name(b), whole_number("k", k, 1)))
        frame = table.to_pandas()
        return frame.assign(edges=frame["edges"].map(lambda edges: list(map(tuple, edges))))

    def __repr__(self) -> str:
        entities = counted(self.data.num_entities, "entity", "entities")
        title = f"Model {self._name!r}: {entities} in {self.settings['dim']} dimensions"
        return f"{title}\nTo rerank, with reasons: {RERANK}" if self._can_be_reranked else title

    def _prediction(self, side: str, relation: Any, k: int, known: bool, exclude: Any, among: Any) -> calls.Prediction:
        """Check the options of `predict`."""
        if isinstance(relation, Iterable) and not isinstance(relation, str):
            raise InputError("relation= takes one name. Call predict once for each relation.")
        if exclude is None:
            exclude = [] if known else SPLITS
        return calls.Prediction(
            side=side,
            relation=None if relation is None else str(relation),
            k=whole_number("k", k, 1),
            exclude=arguments.excluded_splits(exclude),
            marks_known=bool(known),
            among=None if among is None else arguments.as_name_list("among", among, self.data._folder.type_names),
        )

    @property
    def _can_be_reranked(self) -> bool:
        """Whether it is a plain embedding that has its training edges, and no model of a family that builds on that."""
        return type(self) is EmbeddingModel and self.data.num_edges["train"] > 0

    @property
    def _split_files(self) -> calls.SplitFiles:
        files = self._files
        return calls.SplitFiles(files.data, files.root / HOLDOUT if self.settings["holdout"] else None, files.folder)

    @cached_property
    def _sums(self) -> dict[object, Json]:
        """A cache of the sums that workers have computed for `metrics`. One entry serves every grouping."""
        return {}

    def _own_files(self) -> list[str]:
        files = super()._own_files()
        return [*files, INHERITED] if was_stored(self._files.folder / INHERITED) else files

    def _shared_files(self) -> list[str]:
        return [HOLDOUT] if self.settings["holdout"] else []
