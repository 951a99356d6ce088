"""What kind of file a source is, going by its content and not by its name, also through compression."""

import io
import json
import re
import zipfile
from contextlib import suppress
from enum import Enum

from workbench.errors import InputError
from workbench.io.shards import ARROW_START, PARQUET_START
from workbench.io.source import Source
from workbench.io.worker.decompression import ZIP, content_pieces, zip_members

LOOK_BYTES = 2**14


class Kind(Enum):
    """Each value is the kind in words."""

    TEXT = "a text file"  # or of no known kind
    JSON = "a JSON file"  # or JSON Lines
    XML = "an XML file"
    MATRIX_MARKET = "a Matrix Market file"
    WORKBOOK = "a workbook"
    PARQUET = "a Parquet file"
    ARROW = "an Arrow file"
    HDF5 = "an HDF5 file"
    NPY = "a NumPy file"
    NPZ = "a NumPy archive"
    ARCHIVE = "an archive"
    OLD_WORKBOOK = "an old Excel file"
    OTHER_WORKBOOK = "an OpenDocument or binary workbook"
    PICKLE = "a pickle"
    TORCH = "a pickle from PyTorch"
    R_DATA = "one of R's own files"
    SAFETENSORS = "a safetensors file"
    FASTTEXT = "a fastText model"
    PDF = "a PDF document"


TEXT_KINDS = (Kind.TEXT, Kind.JSON, Kind.XML, Kind.MATRIX_MARKET)

BINARY_STARTS = {
    Kind.PARQUET: PARQUET_START,
    Kind.ARROW: ARROW_START,
    Kind.HDF5: rb"(.{512}|.{1024}|.{2048})?\x89HDF\r\n",  # MATLAB puts a block of its own in front
    Kind.NPY: rb"\x93NUMPY",
    Kind.ARCHIVE: rb".{257}ustar(\x00|  \x00)",
    Kind.OLD_WORKBOOK: rb"\xd0\xcf\x11\xe0",
    Kind.PICKLE: rb"\x80[\x02-\x05]",
    Kind.R_DATA: rb"X\n\x00\x00\x00|RDX[23]\n",
    Kind.SAFETENSORS: rb'.{5}\x00\x00\x00\{"',
    Kind.FASTTEXT: rb"\xba\x16\x4f\x2f",
    Kind.PDF: rb"%PDF-\d",
}
_STRING = r'"(?:[^"\\]|\\.)*+"'
TEXT_STARTS = {
    # Lines such as "[0.1, 0.2]" are left to the reader of text, which also takes them as NumPy prints them.
    Kind.JSON: rf"[\[\s]*+\{{\s*{_STRING}\s*:|\[[\[\s]*+{_STRING}\s*[,\]]|\[\s*\[[\[\s]*+[-+.\deE]+\s*,|\[{{100}}",
    Kind.XML: r"<\?xml",
    Kind.MATRIX_MARKET: r'(?i)"?%+ ?MatrixMarket',
}
ZIP_MEMBERS = {
    Kind.WORKBOOK: r"xl/workbook\.xml",
    Kind.OTHER_WORKBOOK: r"xl/workbook\.bin|content\.xml",
    Kind.TORCH: r".*/data\.pkl",
    Kind.NPZ: r".*\.npy",
}

_IF_TRUSTED = "Loading it can run code. If you trust it, load it with {}, and give what it holds."
ADVICE = {
    Kind.XML: "Load it with a library for its format, and give what it holds.",
    Kind.MATRIX_MARKET: "Load it with scipy.io.mmread, and give the part that you mean.",
    Kind.HDF5: "Load it with h5py, or with anndata if it is an .h5ad file, and give the part that you mean.",
    Kind.NPY: "Load it with numpy.load, and give pandas.DataFrame(array).",
    Kind.NPZ: "Load it with numpy.load, and give the array that you mean as a DataFrame.",
    Kind.ARCHIVE: "Unpack it, and give the files or the folder that you mean.",
    Kind.OLD_WORKBOOK: "Save it as .xlsx or CSV, with no password.",
    Kind.OTHER_WORKBOOK: "Save it as .xlsx or CSV.",
    Kind.PICKLE: _IF_TRUSTED.format("the library that wrote it, such as pandas or gensim"),
    Kind.TORCH: _IF_TRUSTED.format("torch.load"),
    Kind.R_DATA: "Write what it holds from R, with write.csv or Matrix::writeMM.",
    Kind.SAFETENSORS: "Load it with safetensors, and give the tensor that you mean.",
    Kind.FASTTEXT: "Give its .vec file, or gensim.models.fasttext.load_facebook_vectors(path).",
}


def kind_of(source: Source) -> Kind:
    """Return the kind of the source's content. Raise InputError if its compression is damaged."""
    members = zip_members(source)
    if members is not None:
        return _kind_of_zip(members)
    start = next(content_pieces(source, LOOK_BYTES), b"")
    if start.startswith(ZIP):
        return _kind_of_compressed_zip(source)
    for kind, pattern in BINARY_STARTS.items():
        if re.match(pattern, start, re.DOTALL):
            return kind
    text = start.decode(json.detect_encoding(start), "ignore").lstrip()  # it tells UTF-8, UTF-16 and UTF-32 apart
    return next((kind for kind, pattern in TEXT_STARTS.items() if re.match(pattern, text)), Kind.TEXT)


def wrong_kind(source: Source, wanted: str) -> InputError:
    """Return the error for a source that is not what its argument takes. `wanted` is such as "a table"."""
    kind = kind_of(source)
    taker = f"{source['argument']}= takes" if "argument" in source else "this call takes"
    advice = ADVICE.get(kind, "Check that it is the right file.")
    members = zip_members(source)
    if kind is Kind.ARCHIVE and members is not None:
        advice = f"A zip file must hold one file, and it holds {', '.join(members[:6]) or 'none'}. {advice}"
    return InputError(f"{source['label']} is {kind.value}, and {taker} {wanted}. {advice}")


def _kind_of_zip(members: list[str]) -> Kind:
    for kind, pattern in ZIP_MEMBERS.items():
        matches = [re.fullmatch(pattern, name) for name in members]
        if any(matches) and (kind is not Kind.NPZ or all(matches)):
            return kind
    return Kind.ARCHIVE


def _kind_of_compressed_zip(source: Source) -> Kind:
    """Return the kind of a file such as book.xlsx.gz. A zip file lists its members at its end."""
    end = b""
    for piece in content_pieces(source):
        end = end[-len(piece) - 2**20 :] + piece
    with suppress(zipfile.BadZipFile, ValueError):
        return _kind_of_zip([name for name in zipfile.ZipFile(io.BytesIO(end)).namelist() if not name.endswith("/")])
    return Kind.ARCHIVE
