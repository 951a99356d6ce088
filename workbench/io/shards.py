"""Find the Parquet or Arrow files that together make one table, as Spark, Dask and Hugging Face write them."""

import re
from pathlib import Path

from workbench.errors import InputError
from workbench.store.files import read_json

PARQUET_START = rb"PAR1\x15"
ARROW_START = rb"ARROW1\x00\x00|\xff\xff\xff\xff.{3}\x00"  # a file, or a stream
SPLIT = re.compile(r"(?i)(?<![a-z])(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval)(?![a-z])")


def is_shard(path: Path) -> bool:
    """Return whether this is a Parquet or an Arrow file."""
    with path.open("rb") as file:
        return bool(re.match(PARQUET_START + b"|" + ARROW_START, file.read(8), re.DOTALL))


def shards_in(folder: Path) -> list[Path]:
    """Return the shards of a folder's one table, in order, or none if it holds anything else.

    Raise InputError if it holds several tables, such as a training and a test set.
    """
    if (folder / "dataset_dict.json").is_file():
        parts = [folder / name for name in read_json(folder / "dataset_dict.json").get("splits", [])]
        if len(parts) != 1:
            raise _several_tables(folder, parts)
        folder = parts[0]
    if (folder / "dataset_info.json").is_file() and (folder / "state.json").is_file():
        return in_order(list(folder.glob("data-*.arrow")))  # beside them may lie the caches of `map` and `filter`
    files = [path for path in folder.iterdir() if not path.name.startswith((".", "_")) and path.suffix != ".md"]
    is_delta_table = (folder / "_delta_log").is_dir()  # whose files include deleted rows
    if is_delta_table or not all(path.is_file() and is_shard(path) for path in files):
        return []
    splits = sorted({found[0] for file in files if (found := SPLIT.search(file.name))})
    if len(splits) > 1:
        raise _several_tables(folder, [folder / f"*{split}*" for split in splits])
    return in_order(files)


def in_order(paths: list[Path]) -> list[Path]:
    """Sort paths so that part.2 comes before part.10."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def _several_tables(folder: Path, parts: list[Path]) -> InputError:
    choices = " or ".join(f'"{part}"' for part in parts[:4])
    return InputError(f"{folder} holds {len(parts)} tables. Give the one that you mean, as in {choices}.")
