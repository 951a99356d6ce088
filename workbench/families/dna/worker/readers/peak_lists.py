"""Basset's list of peak files, which has a label and a path on each line."""

import re
from pathlib import Path

from workbench.families.dna import calls
from workbench.io.worker.streams import TextStream
from workbench.store.files import Json

PATH = rf"\.(?:{calls.LISTED_SUFFIXES})(?:\.(?:gz|bz2|xz|zst))?"
LINE = re.compile(rf'(?i)(?:"?([^\t"]+?)"?(?:\s*[\t,;]\s*|\s+))??"?([^\t",;]+{PATH})"?[\s,;]*')
ONE_WORD = re.compile(rf'(?i)([^\t"]+?)\s+(\S+{PATH})')


@calls.listed_peaks.implementation
def listed_peaks(path: Path, encoding: str | None) -> Json:
    stream = TextStream(path, path.name, encoding)
    lines = [line.strip() for _, block in stream.blocks() for line in block.decode().split("\n")]
    lines = [line for line in lines if line.strip(",;") and not line.startswith("#")]
    has_header = bool(lines) and "." not in lines[0]
    entries = [_entry(line, path.parent) for line in lines[has_header:]]
    return {"peaks": entries if all(entries) else [], "warnings": stream.warnings()}


def _entry(line: str, folder: Path) -> list[str] | None:
    """Paths count from the list's folder. Without a label, a file gives its own name."""
    found = LINE.fullmatch(line)
    if not (found and (folder / found[2]).is_file()):
        found = ONE_WORD.fullmatch(line) or found
    return found and [found[1] or Path(found[2]).name.partition(".")[0], str(folder / found[2])]
