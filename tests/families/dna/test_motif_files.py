"""Motifs as the MEME Suite and the databases write them."""

import gzip

import numpy as np
import pytest
from dna_files import lines, source
from memelite.io import read_meme

import workbench as wb
from support import data
from workbench.io.worker.motif_formats import read_motifs

RULE = "-" * 40 + "\n"
COUNTS = {
    "M1 alpha": np.array([[17, 1, 1, 1], [0, 20, 0, 0], [2, 4, 6, 8], [0, 0, 5, 15]]),
    "M2 beta": np.array([[0, 0, 20, 0], [5, 5, 5, 5], [1, 2, 3, 14], [10, 0, 0, 10], [20, 0, 0, 0]]),
}


def numbered(rows, *more):
    return lines([f"{number:02}", *row, *more] for number, row in enumerate(rows, 1))


WRITERS = {
    "minimal": lambda n, c: f"MOTIF {n}\n\nletter-probability matrix:\n\n{lines(c / 20)}URL https://example.org\n",
    "meme.txt": lambda n, c: (
        f"MOTIF {n}\twidth =  {len(c)}  sites =  20\n{RULE}pos.-specific     C  :a12\nBL   MOTIF 1 width=4\n>s1\nACGT\n"
        f"log-odds matrix: alength= 4 w= {len(c)}\n{lines(c - 9)}{RULE}\tMotif 1 position-specific probability matrix\n"
        f"{RULE}letter-probability matrix: alength= 4 w= {len(c)} nsites= 20 E= 1e-9\n"
        f"{lines(c / 20, '  ')}{RULE}Time 2 secs."
    ),
    "DREME": lambda n, c: (
        f"MOTIF {n}\n\n# BEST ACGT ACGT 5 1\n\nletter-probability matrix: w={len(c)}\n{lines(c / 20)}"
    ),
    "JASPAR": lambda n, c: (
        f">{n.replace(' ', chr(9))}\n" + lines(([b, "[", *r, "]"] for b, r in zip("ACGT", c.T, strict=True)), " ")
    ),
    "pfm": lambda n, c: f">{n}\n{lines(c.T)}",
    "HOCOMOCO": lambda n, c: f">{n}\n{lines(c * 1.5)}",
    "HOMER": lambda n, c: f">ACGT\t{n}\t6.5\t-1e3\t0\tT:5(1%)\n{lines(c / 20)}",
    "ENCODE": lambda n, c: f">{n}\n" + lines(([b, *r] for b, r in zip("ACKTM", c / 20, strict=False)), " "),
    "CIS-BP": lambda n, c: f"TF\tT1\nTF Name\t{n[:2]}\nGene\tG\nMotif\t{n[3:]}\nPos\tA\tC\tG\tT\n{numbered(c / 20)}\n",
    "TRANSFAC": lambda n, c: f"AC {n[:2]}\nXX\nID {n[3:]}\nXX\nP0 A C G T\n{numbered(c, 'N')}XX\n//",
}


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_gives_the_same_motifs(form, tmp_path):
    text = "\n".join(WRITERS[form](name, counts) for name, counts in COUNTS.items())
    for content in (text.encode(), gzip.compress(text.replace("\n", "\r\n").encode("utf-16"))):
        (tmp_path / "motifs").write_bytes(content)
        names, matrices, warnings = read_motifs(source(tmp_path / "motifs"))
        assert (names, warnings) == (list(COUNTS), [])
        np.testing.assert_allclose(np.hstack(matrices), np.vstack(list(COUNTS.values())).T / 20)


def test_a_real_database_reads_as_tomtoms_own_reader_has_it():
    names, matrices, warnings = read_motifs(source(path := data("basset-reference") / "Homo_sapiens.meme"))
    known = read_meme(str(path))
    assert (names, warnings) == (list(known), [])
    np.testing.assert_array_equal(np.hstack(matrices), np.hstack(list(known.values())))


def test_motifs_of_one_name_are_all_kept_in_the_given_encoding(tmp_path):
    (path := tmp_path / "m").write_text("".join(WRITERS["minimal"]("měď", c) for c in COUNTS.values()), "cp1250")
    assert read_motifs(source(path, encoding="cp1250"))[::2] == (["měď", "měď"], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 0 0 0\n0 1 0 0\n\n0 0 1 0\n0 0 0 1\n", "line 4 has numbers that stand apart"),
        (">a\n1 0 0 0\nb\n0 0 1 0\n", "line 4 has numbers that stand apart"),
        (
            "MOTIF a\nletter-probability matrix: w= 3\n1 0 0 0\n",
            "line 1: 'a' has w= 3, and the number of its rows is 1",
        ),
        ("MOTIF a\nletter-probability matrix: w= 1\n1 0 0 0\n0 1 0 0\n", "w= 1, and the number of its rows is 2"),
        ("MOTIF a\nletter-probability matrix:\n1 0 0 0\n1 0 0\n", "rows of different lengths"),
        ("MOTIF a\nletter-probability matrix:\n1 0 0 0\n0,5 0,5 0 0\n", "line 4 is not a row of numbers"),
        ("MOTIF a\nletter-probability matrix:\n" + "0.05 " * 20, "20 letters"),
        ("MOTIF a\nletter-probability matrix:\n1 0 0 0\nletter-probability matrix:\n1 0 0 0", "second matrix"),
        (">a\n0.5 -1.2 0.1 0.3\n", "not log-odds"),
        ("MOTIF a\nlog-odds matrix:\n1 -2 3 4\n", "no matrix"),
        ('<?xml version="1.0"?>\n<MEME>', "such as meme.txt"),
        (">chr1\nACGT\n", "no matrix"),
        ("", "no matrix"),
    ],
)
def test_what_is_no_database_of_dna_motifs_is_named(text, message, tmp_path):
    (tmp_path / "m").write_text(text)
    with pytest.raises(wb.InputError, match=message):
        read_motifs(source(tmp_path / "m"))
