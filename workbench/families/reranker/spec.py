"""The settings of a reranker, as a user gives them."""

from dataclasses import KW_ONLY, dataclass

from workbench.errors import SpecError
from workbench.families.reranker.model import RerankerModel
from workbench.models.spec import SEED, Spec, setting

LONGEST = 6  # steps of a path


@dataclass(frozen=True, repr=False)
class Reranker(Spec[RerankerModel]):
    """Settings for reranking an embedding's best candidates, with rules that are counted from the graph.

    The run trains the default embedding first. To use another, train it and pass it to `wb.train` as `init=`.

    >>> wb.Reranker(path_length=2)
    Reranker(path_length=2)
    """

    _: KW_ONLY
    candidates: int | None = setting("Entities on each query's shortlist", int, 100, least=10)
    path_length: int | None = setting("Edges in the longest path of a rule", int, "2 to 6, more if sparse", least=1)
    holdout: int | None = setting(
        "Training edges set aside if there are no validation edges",
        int,
        "5%, or 2% if bipartite; 500 to 10,000",
        least=10,
    )
    seed: int | None = setting(SEED, int, "random")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path_length and self.path_length > LONGEST:
            raise SpecError(f"path_length={self.path_length} is too long. Use {LONGEST} or less.")

    def _title(self) -> str:
        return "reranker"
