"""Guess which columns of the metadata say what sample a cell is from.

Cells cluster by cell type as well as by sample, so only a column's name can tell the two apart.
"""

import re

SAMPLE_WORDS = (
    "batch|sample|donor|patient|subject|individual|participant|mouse|animal|condition|treatment|stim|stimulation|"
    "library|lane|run|replicate|rep|chemistry|tech|technology|protocol|platform|assay|kit|dataset|study|experiment|"
    "lab|site|plate|pool|channel|timepoint|orig ident|barcode suffix"
)
SAMPLE_COLUMN = re.compile(rf"(^| )({SAMPLE_WORDS})(e?s| ?id| ?name|\d+)?( |$)")
MAX_SAMPLES = 500
MIN_CELLS_PER_SAMPLE = 20  # on average


def may_be_samples(column: str, num_values: int, num_cells: int) -> bool:
    """Return whether a column's name, and its number of distinct values, are like those of a column of samples."""
    camel_case_split = re.sub("(?<=[a-z])(?=[A-Z])", " ", column)
    words = " ".join(re.findall(r"[^\W_]+", camel_case_split)).lower()
    has_plausible_count = 1 < num_values <= min(MAX_SAMPLES, num_cells / MIN_CELLS_PER_SAMPLE)
    return has_plausible_count and bool(SAMPLE_COLUMN.search(words))
