"""Convolutional networks on DNA sequences, modelled on Basset (Kelley, Snoek and Rinn 2016)."""

from workbench.families.dna.data import Sequences
from workbench.families.dna.model import SequenceModel
from workbench.families.dna.plan import make_plan
from workbench.families.dna.spec import SequenceCNN
from workbench.models.family import Family, Format
from workbench.models.networks import NETWORK_FILES, NETWORK_RESUMING_FILES

NO_MOTIFS = "Only a model of DNA has motifs to write. Export the vectors instead."
FAMILY = Family(
    name="dna",
    data=Sequences,
    spec=SequenceCNN,
    model=SequenceModel,
    trainer="workbench.families.dna.worker.trainer:train",
    views="workbench.families.dna.views",
    is_default=True,
    plan=make_plan,
    has_vectors=False,
    files=NETWORK_FILES,
    resuming_files=NETWORK_RESUMING_FILES,
    exports={"meme": Format("workbench.families.dna.worker.motifs:write_meme", (".meme",), NO_MOTIFS)},
)
