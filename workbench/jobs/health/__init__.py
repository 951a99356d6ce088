"""What a run uses, and what looks wrong with it.

    supervisor: usage, stalls and leaks --+
    worker: layers, steps and curves -----+--> the run's folder --> run.usage, run.layers, run.findings

A false alarm is worse than a miss, so each rule asks for clear evidence. Nothing here ever ends a run.
"""
