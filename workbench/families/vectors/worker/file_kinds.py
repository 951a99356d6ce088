"""Open a file of vectors, going by its content and not by its name."""

import zipfile
from contextlib import suppress
from pathlib import Path

from workbench.errors import InputError
from workbench.families.vectors.calls import VectorOptions
from workbench.families.vectors.worker import arrays, tables, words
from workbench.families.vectors.worker.source import Source
from workbench.io.worker.decompression import ZIP, is_packed, unpacked
from workbench.store.files import Json

NPY, HDF5, PARQUET = b"\x93NUMPY", b"\x89HDF", b"PAR1\x15"
LOOK_BYTES = 2**18
PICKLE = "a pickle, which can run code. If you trust it, load it with {}, and give what it holds"
REFUSED = {
    b"\xba\x16\x4f\x2f": "a fastText model. Give its .vec file, or gensim.models.fasttext.load_facebook_vectors(path)",
    **{bytes([0x80, n]): PICKLE.format("the library that wrote it, such as gensim") for n in (2, 3, 4, 5)},
}


def open_source(file: Json, options: VectorOptions, scratch: Path) -> Source:
    if "model" in file:
        return arrays.read_model(file)
    path, label = Path(file["path"]), file["label"]
    with path.open("rb") as opened:
        start = opened.read(8)
    if start.startswith(NPY):
        return arrays.read_npy(path, label)
    if start.startswith(HDF5):
        return arrays.read_hdf5(path, label, options)
    members = _members(path) if start.startswith(ZIP) else []
    if members and all(name.endswith(".npy") for name in members):
        return arrays.read_npz(path, label, options, scratch)
    if any(name.endswith("/data.pkl") for name in members):
        raise InputError(f"{label} is {PICKLE.format('torch.load')}.")
    if start.startswith(PARQUET):
        return tables.read_parquet(file, options)
    if "xl/workbook.xml" in members:
        return tables.read_text(file, options, scratch)
    start = next(unpacked(path, label, LOOK_BYTES), (b"", 0))[0]
    for magic, what in REFUSED.items():
        if start.startswith(magic):
            raise InputError(f"{label} is {what}.")
    if start.startswith((NPY, HDF5, PARQUET)) and is_packed(path):
        raise InputError(f"{label} is compressed, and only text and word2vec's files are read so. Unpack it.")
    if start[8:10] == b'{"' and not any(start[5:8]):
        raise InputError(f"{label} is a safetensors file. Load it with safetensors, and give the tensor that you mean.")
    if words.is_binary(start):
        return words.read_binary(path, label, options["encoding"])
    found = None if file.get("is_projector") else words.read_text(path, label, options["encoding"])
    return found or tables.read_text(file, options, scratch)


def _members(path: Path) -> list[str]:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.namelist()
    return []
