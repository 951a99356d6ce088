"""Split names and texts into words, for the titles of clusters and for saying what sets some points apart."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

LONGEST_READ = 400  # characters of a text
SHORTEST_WORD = 3  # bytes of UTF-8
_ENGLISH = """
about above after again against all also among and another any are around because been before being below between both
but can cannot could did does doing down during each either else especially etc even ever every few for from had has
have having her here hers him his how however into its itself just less like made make makes making many may might
more most much must not now off often once one only onto other others our out over own per same several she should
since some someone something such than that the their them then there these they this those through thus too two under
until upon use used uses using usually various very via was were what when where whether which while who whom whose
why will with within without would yet you your
"""
STOP_WORDS = _ENGLISH.split()


def words_in(texts: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Return the row of each word, and the words in lower case. Tokens with digits in them are left out."""
    texts = pc.utf8_lower(pc.utf8_slice_codeunits(texts.cast(pa.large_string()), 0, LONGEST_READ))
    parts = pc.utf8_split_whitespace(pc.replace_substring_regex(texts, r"[^\pL\pM\pN ]+", " "))
    words = pc.list_flatten(parts)
    is_word = pc.and_(
        pc.greater_equal(pc.binary_length(words), SHORTEST_WORD), pc.invert(pc.match_substring_regex(words, r"\pN"))
    )
    return pc.list_parent_indices(parts).filter(is_word).to_numpy(), words.filter(is_word)


def is_number(text: str) -> bool:
    return text.removeprefix("-").replace(".", "", 1).isdecimal()
