"""The handle of a reranked embedding. Its metrics and scores are the embedding's calls, answered by its own reader."""

from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, Any, NoReturn

from workbench.errors import InputError
from workbench.families.embedding import arguments
from workbench.families.embedding.model import EmbeddingModel
from workbench.families.reranker import calls
from workbench.jobs import queries
from workbench.jobs.tasks import run_task
from workbench.models.model import Name
from workbench.store.files import Json
from workbench.units import counted

if TYPE_CHECKING:
    import pandas as pd

QUICK_QUERIES = 3000  # a second or two, which needs no job and no progress bar


class RerankerModel(EmbeddingModel):
    """An embedding whose best candidates are reranked by rules. Figures for its validation edges are cross-validated.

    A score is the logarithm of a chance, so scores compare between queries.

    >>> reranker = wb.train(graph, wb.Reranker(), init=model).result()
    >>> reranker.family.name
    'reranker'
    """

    _extra_scores = 60_000  # that the embedding computes in the time that reranking a query takes

    @property
    def settings(self) -> Json:
        """The settings of its embedding, and its own: `candidates`, `path_length`, and whether it `reranks` at all."""
        own = self._manifest["reranker"]
        return super().settings | {name: own[name] for name in ("candidates", "path_length", "reranks")}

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
        """Return the top-k answers as an embedding does, each with its `probability`; or a relation's surest facts.

        That is the probability that the candidate is an answer, given that the query has one which training lacks.
        With neither `head` nor `tail`, the table has a `head` and a `tail` for each of the relation's k likeliest
        edges, and its `probability` does not take for granted that the head lacks an answer.

        head, tail: give at most one of them. A list of names adds the column `query`, with k rows for each.
        relation: needed if the graph has several.
        k: the number of answers for each name.
        known: keep the edges that the graph has, unless `exclude` names their split, and mark them in a column.
        exclude: the splits whose edges are left out. By default all, or none with `known=True`.
        among: the candidates; by default all entities of the type that fits.

        >>> list(reranker.predict(head="n1", relation="near").columns)
        ['name', 'score', 'probability']
        >>> list(reranker.predict(relation="near").columns)
        ['head', 'tail', 'score', 'probability']
        """
        if head is not None or tail is not None:
            return super().predict(
                head=head, relation=relation, tail=tail, k=k, known=known, exclude=exclude, among=among
            )
        import pandas as pd

        call = calls.surest_facts(self._files, self._prediction("tail", relation, k, known, exclude, among))
        is_quick = self.data.num_entities <= QUICK_QUERIES
        return pd.DataFrame(queries.ask(call) if is_quick else run_task("The search for facts", call))

    def explain(self, edge: Any, *, side: str = "tail") -> "pd.DataFrame":
        """Return what raised or lowered an edge's score, the largest `contribution` first.

        Each row has a `rule` in words, which held in `hits` of its `cases` in the training edges; a `path` that shows
        it; and the training `edges` that it rests on. The contributions add up to how far the score lies above that
        of an ordinary candidate on the shortlist, for which no rule speaks.

        edge: (head, relation, tail), or (head, tail) if there is one relation; or a row of a table of edges.
        side: whether it is the score that ranks the "tail" or the "head".

        >>> list(reranker.explain(("n1", "near", "n5")).columns)
        ['rule', 'hits', 'cases', 'contribution', 'path', 'edges']
        """
        import pandas as pd

        if isinstance(edge, pd.Series):  # a row of a table of edges
            edge = edge.to_frame().T
        elif isinstance(edge, tuple) and len(edge) in (2, 3):
            edge = [edge]  # whatever its names are, since numbers and pairs might be taken for several edges
        triples = list(chain.from_iterable(arguments.batches_of_triples(edge, self.data._folder)))
        if len(triples) != 1:
            raise InputError(f"explain takes one edge, as (head, relation, tail), and got {len(triples):,}.")
        frame = queries.ask(calls.explain(self._files, triples[0], arguments.checked_side(side))).to_pandas()
        frame = frame.astype({"hits": "Int64", "cases": "Int64"})
        return frame.assign(edges=frame["edges"].map(lambda edges: list(map(tuple, edges))))

    def query_vectors(self, **_: Any) -> NoReturn:
        """Raise an error, since a reranker's scores are no dot products.

        >>> reranker.query_vectors(head="n1")
        Traceback (most recent call last):
        workbench.errors.InputError: A reranker's scores are no dot products. Call predict, or use an embedding.
        """
        raise InputError("A reranker's scores are no dot products. Call predict, or use an embedding.")

    def __repr__(self) -> str:
        own = self._manifest["reranker"]
        rules = f", reranked by {counted(own['rules'], 'path rule')}" if own["reranks"] else ""
        return f"{super().__repr__()}{rules}\n{own['verdict']}"

    def _own_files(self) -> list[str]:
        return [*super()._own_files(), calls.RANKER]
