"""The subfolders ("areas") of a home. Stored runs refer to their data by these names, so they cannot change."""

RUNS = "runs"
CACHE = "cache"  # results that can be computed again
CHECKPOINTS = "checkpoints"  # what the user's code saved in `wb.checkpoint_dir()` outside a worker
CONVERTED_MODELS = "models"  # other tools' checkpoints, in our format
LABELS = "labels"  # the user's own, which nothing can make again
VECTORS = "vectors"  # from `read_vectors`, whose source may have existed only in memory
IMPORTS = ("graphs", "sequences", "datasets")  # data that runs train on

# What `wb.clean` removes if no run needs it, since reading the source makes it again.
REBUILDABLE = (*IMPORTS, CONVERTED_MODELS)

KEY_PATTERN = r"[0-9a-f]{20}"  # the name of a folder in one of these areas: a hash of its content
RUN_ID_PATTERN = r"\d{8}-\d{6}-[0-9a-f]{6}"
