"""The fused CPU step: each group of edges goes from look-up to update while it is in cache.

    gather -> operator -> scores -> comparator -> loss -> gradients -> operator -> Adagrad

Gradients are derived by hand and tested against the reference step. Threads share the tables without locks.
It is written for `jobs/worker/native`. All arrays but the tables and the chunk are from `buffers`, and so are padded.
"""
