"""Declare the calls that the kernel makes to workers about a reranker, beyond those of an embedding."""

from workbench.families.embedding.calls import Prediction, Triple
from workbench.jobs.calls import ArrowTable
from workbench.jobs.remote import in_worker
from workbench.models.calls import ModelFiles
from workbench.store.files import Json

RANKER = "reranker.npz"  # the file of the rules and the networks, in the last checkpoint


@in_worker("explanations")
def explain(model: ModelFiles, triple: Triple, side: str) -> ArrowTable:
    """Return what raised or lowered an edge's score."""


@in_worker("facts")
def surest_facts(model: ModelFiles, request: Prediction) -> Json:
    """Return the columns of a table of a relation's likeliest edges."""


@in_worker("job")
def compile_reranker() -> None:
    """Compile the counting of rules and the gathering of evidence ahead of time, so that they are cached."""
