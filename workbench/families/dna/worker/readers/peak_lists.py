"""Read Basset's list of peak files, which has a target's name and a path on each line."""

import re
from pathlib import Path

from workbench.families.dna import calls
from workbench.io.source import Source
from workbench.io.worker.lines import read_lines

PATH = rf"\.(?:{calls.LISTED_SUFFIXES})(?:\.(?:gz|bz2|xz|zst))?"
LINE = re.compile(rf'(?i)(?:"?([^\t"]+?)"?(?:\s*[\t,;]\s*|\s+))??"?([^\t",;]+{PATH})"?[\s,;]*')
PATH_WITHOUT_BLANKS = re.compile(rf'(?i)([^\t"]+?)\s+(\S+{PATH})')


@calls.listed_peaks.implementation
def listed_peaks(source: Source) -> list[list[str]]:
    """Return the name and the path on each line, or nothing if a line has no path."""
    lines = [line.text for line in read_lines(source, comments=("#", "sep=")) if line.text.strip(',;"')]
    if lines and source["options"].get("header", "." not in lines[0]):
        del lines[0]
    entries = [_entry(line, Path(source["path"]).parent) for line in lines]
    return entries if all(entries) else []


def _entry(line: str, folder: Path) -> list[str]:
    """Return a line's name and path, or nothing. Paths start at the list's folder. A lone file gives its own name."""
    found = LINE.fullmatch(line)
    if not (found and (folder / found[2]).is_file()):
        found = PATH_WITHOUT_BLANKS.fullmatch(line) or found
    return [found[1] or Path(found[2]).name.partition(".")[0], str(folder / found[2])] if found else []
