from typing import Any, TypedDict, Unpack, overload

from workbench import datasets as datasets
from workbench import widgets as widgets
from workbench.arrays.loading import load as load
from workbench.arrays.saving import save as save
from workbench.data.dataset import Dataset as Dataset
from workbench.errors import InputError as InputError
from workbench.errors import RunFailed as RunFailed
from workbench.errors import SpecError as SpecError
from workbench.errors import WorkbenchError as WorkbenchError
from workbench.families.cells.data import Cells
from workbench.families.cells.data import read_cells as read_cells
from workbench.families.cells.model import CellModel
from workbench.families.dna.data import Sequences as Sequences
from workbench.families.dna.data import read_sequences as read_sequences
from workbench.families.dna.model import SequenceModel
from workbench.families.dna.spec import SequenceCNN as SequenceCNN
from workbench.families.embedding.model import EmbeddingModel
from workbench.families.embedding.spec import Embedding as Embedding
from workbench.families.gnn.spec import GNN as GNN
from workbench.families.reranker.spec import Reranker as Reranker
from workbench.families.vectors.reader import read_vectors as read_vectors
from workbench.functions.reporting import checkpoint_dir as checkpoint_dir
from workbench.functions.reporting import report as report
from workbench.functions.reporting import report_vectors as report_vectors
from workbench.functions.submitting import submit as submit
from workbench.graphs.edge_lists import read_edges as read_edges
from workbench.graphs.graph import Graph as Graph
from workbench.graphs.graph_learning import read_deepgnn as read_deepgnn
from workbench.graphs.graph_learning import read_ogb as read_ogb
from workbench.graphs.pbg import read_pbg as read_pbg
from workbench.io.options import table as table
from workbench.jobs.run import Run as Run
from workbench.models.family import Family as Family
from workbench.models.loader import open_model as open_model
from workbench.models.model import Model as Model
from workbench.models.run import ModelRun
from workbench.models.spec import Spec as Spec
from workbench.models.spec import Trained
from workbench.runs.cleaning import clean as clean
from workbench.runs.registry import attach as attach
from workbench.runs.registry import runs as runs
from workbench.runs.sweeps.start import sweep as sweep
from workbench.runs.sweeps.sweep import Sweep as Sweep

class _Options(TypedDict, total=False):
    name: str | None
    memory: str | int | None
    threads: int | None
    device: str
    on: Any
    init: Model | None
    freeze: bool

@overload
def train(data: Cells, spec: Embedding | None = None, **options: Unpack[_Options]) -> ModelRun[CellModel]: ...
@overload
def train(data: Graph, spec: None = None, **options: Unpack[_Options]) -> ModelRun[EmbeddingModel]: ...
@overload
def train(data: Sequences, spec: None = None, **options: Unpack[_Options]) -> ModelRun[SequenceModel]: ...
@overload
def train(data: Dataset, spec: Spec[Trained] | None = None, **options: Unpack[_Options]) -> ModelRun[Trained]: ...
def load_ipython_extension(shell: Any) -> None: ...
