"""Take out of a fixture what says where it was made."""

import json
import os
import sys
from pathlib import Path

import workbench as wb
from workbench.store.checksums import CHECKSUMS, seal
from workbench.store.files import CHECKSUM_KEY, read_json, with_checksum, write_json


def anonymous(value: object) -> object:
    """JSON without the host's name and its search paths."""
    if isinstance(value, list):
        return [anonymous(item) for item in value]
    if not isinstance(value, dict):
        return value
    content = {key: anonymous(item) for key, item in value.items()}
    for key, neutral in {"host": "elsewhere", "cwd": ".", "path": [], "scratch": []}.items():
        if isinstance(content.get(key), type(neutral)):
            content[key] = neutral
    return content


def forget_the_machine(root: Path) -> None:
    """Take out what says where this was run, and seal the folders again."""
    for path in [*root.rglob("*.json"), *root.rglob("*.log")]:
        if path.name == CHECKSUMS or not path.stat().st_size:
            continue
        text = path.read_text()
        if path.suffix == ".json":
            content = anonymous(read_json(path))
            text = json.dumps(content)
        for place in (sys.prefix, sys.base_prefix, Path(wb.__file__).parents[1]):
            text = text.replace(f"{place}/", "")
        if path.suffix == ".json" and CHECKSUM_KEY in path.read_text():
            write_json(path, with_checksum(json.loads(text)))
        else:
            path.write_text(text)
    checkout = os.fsencode(Path(wb.__file__).parents[1])
    for path in root.rglob("*.pickle"):  # a pickle gives each text's length, so that must stay
        path.write_bytes(path.read_bytes().replace(checkout, b"_" * len(checkout)))
    for listing in root.rglob(CHECKSUMS):
        seal(listing.parent, list(read_json(listing)))
