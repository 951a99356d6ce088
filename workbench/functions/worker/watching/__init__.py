"""Look inside unedited torch code by sampling, without changing anything that it computes.

    steps -> sampling -> schedule: is a sample due?
                         tracing: follow one round; graph: read its autograd graph
                         names: what does the user call each weight?
                         layers: the numbers and the history of each layer -> faults: the findings
    a thread -> profiling: which of the user's lines runs? -> waiting: is it fetching data, and slowly?

`watcher` joins these and writes the files, which `workbench.jobs.health` reads.
"""
