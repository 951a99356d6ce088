"""Save the user's models, optimizers, schedulers and small variables while torch code trains.

    steps -> saving: is one due? -> selection: which variables? -> writing: a parcel, within the limits

`workbench.functions.snapshots` describes the folder, and reads it.
"""
