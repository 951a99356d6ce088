"""Which columns of the metadata may say what sample a cell is from. Cell types part too, so only a title can tell."""

import re

WORDS = (
    "batch|sample|donor|patient|subject|individual|participant|mouse|animal|condition|treatment|stim|stimulation|"
    "library|lane|run|replicate|rep|chemistry|tech|technology|protocol|platform|assay|kit|dataset|study|experiment|"
    "lab|site|plate|pool|channel|timepoint|orig ident|barcode suffix"
)
TITLE = re.compile(rf"(^| )({WORDS})(e?s| ?id| ?name|\d+)?( |$)")


def may_be_samples(title: str, values: int, cells: int) -> bool:
    words = " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", title))).lower()
    return 1 < values <= min(500, cells / 20) and bool(TITLE.search(words))
