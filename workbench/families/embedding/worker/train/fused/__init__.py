"""The fused CPU step: each group of edges goes from look-up to update while it is in cache.

    gather -> operator -> scores -> comparator -> loss -> gradients -> operator -> Adagrad

A group is a batch of edges that share their negatives, and a chunk is the groups that one call trains on.

Gradients are derived by hand and tested against the reference step. `d_x` is the gradient of the loss with respect to
`x`, and `theta` is a relation's parameters. Threads share the tables without locks.

It is compiled by `workbench.jit`. Start at `step`, and then `groups`. All arrays but the tables and the chunk come from
`buffers.padded`, so their rows can be read and written in full vectors.
"""
