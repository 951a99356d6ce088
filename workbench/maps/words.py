"""Split names and texts into words, for the titles of clusters and for saying what sets some points apart."""

from collections.abc import Iterator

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
# Chinese and Japanese have no spaces, so any run of a few characters may be a word. Particles and hiragana part them.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
PARTICLES = "\u3040-\u309f的了是我你您他她它们吗呢吧啊在和与及也都就很这那个请把被"
UNSPACED_LENGTHS = (2, 3, 4)
LONGEST_RUN = 24  # characters of such text that are read between two particles or punctuation marks


def words_in(texts: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Return the row of each word, and the words in lower case. Tokens with digits in them are left out."""
    texts = pc.utf8_lower(pc.utf8_slice_codeunits(texts.cast(pa.large_string()), 0, LONGEST_READ))
    texts = pc.replace_substring_regex(texts, rf"[^\pL\pM\pN ]+|[{PARTICLES}]+", " ")
    parts = pc.utf8_split_whitespace(pc.replace_substring_regex(texts, f"[{UNSPACED}]+", r" \0 "))
    rows, tokens = pc.list_parent_indices(parts), pc.list_flatten(parts)
    is_run = pc.match_substring_regex(tokens, f"^[{UNSPACED}]")
    is_word = pc.and_not(
        pc.greater_equal(pc.binary_length(tokens), SHORTEST_WORD),
        pc.or_(is_run, pc.match_substring_regex(tokens, r"\pN")),
    )
    found = [(rows.filter(is_word), tokens.filter(is_word)), *_pieces(rows.filter(is_run), tokens.filter(is_run))]
    return np.concatenate([rows.to_numpy() for rows, _ in found]), pa.concat_arrays([words for _, words in found])


def _pieces(rows: pa.Array, runs: pa.Array) -> Iterator[tuple[pa.Array, pa.Array]]:
    """Yield all short pieces of runs of unspaced text, with their rows."""
    lengths = pc.utf8_length(runs)
    for length in UNSPACED_LENGTHS if len(runs) else ():
        for stop in range(length, LONGEST_RUN + 1):
            reaches = pc.greater_equal(lengths, stop)
            yield rows.filter(reaches), pc.utf8_slice_codeunits(runs.filter(reaches), stop - length, stop)


def is_number(text: str) -> bool:
    return text.removeprefix("-").replace(".", "", 1).isdecimal()
