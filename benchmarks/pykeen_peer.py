"""Print PyKEEN's seconds for an edge: `python pykeen_peer.py TRIPLES`. ComplEx, 100 floats, softmax, 2 threads.

It has no shared negatives, so each edge draws 50 of its own, which is a quarter of the scores that we compute.
"""

import sys
import time

import torch
from pykeen.models import ComplEx
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import TriplesFactory

torch.set_num_threads(2)
everything = TriplesFactory.from_path(sys.argv[1])
part = everything.clone_and_exchange_triples(everything.mapped_triples[:20_000])
model = ComplEx(triples_factory=part, embedding_dim=50, loss="crossentropy", random_seed=0)
loop = SLCWATrainingLoop(
    model=model,
    triples_factory=part,
    optimizer="adagrad",
    negative_sampler_kwargs={"num_negs_per_pos": 50},
    automatic_memory_optimization=False,
)
loop.train(part, num_epochs=1, batch_size=256, use_tqdm=False)
started = time.perf_counter()
loop.train(part, num_epochs=2, batch_size=256, use_tqdm=False, continue_training=True)
print((time.perf_counter() - started) / part.num_triples)
