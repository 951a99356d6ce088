"""Take the folders of the maker's machine out of a page. What lies in one is named relative to it."""

import os
import re
import sys
from contextlib import suppress
from html import escape, unescape
from pathlib import Path, PurePosixPath, PureWindowsPath

from workbench.errors import WorkbenchError
from workbench.jobs.run import Run

# The file of a traceback's frame or of a warning, in HTML.
SOURCE_FILE = re.compile(
    r"File &quot;([^\n<]+?)&quot;, line \d|(?:^|<pre>)([^\n<]+?\.py):\d+: \w*Warning", re.MULTILINE
)
LIBRARY_FOLDER = re.compile(r".*[/\\](?:(?:site|dist)-packages|python3\.\d+)(?=[/\\])")
NOT_TEXT = re.compile(r'(<script\b.*?</script>|<style>.*?</style>|src="data:[^"]*")', re.DOTALL)


def without_private_paths(html: str, run: Run) -> str:
    short_names = {
        escape(spelling).replace("$", "<span>$</span>"): name
        for folder, name in _private_folders(html, run).items()
        for spelling in (folder, repr(folder)[1:-1])
    }
    folders = "|".join(map(re.escape, sorted(short_names, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w.<~-])({folders})(?:([/\\]+)|(?![\w-]|\.\w))")

    def shorten(match: re.Match[str]) -> str:
        name, separator = short_names[match[1]], match[2] or ""
        return "" if separator and name in (".", "…") else name + separator

    parts = NOT_TEXT.split(html)
    parts[::2] = [pattern.sub(shorten, part) for part in parts[::2]]
    return "".join(parts)


def _private_folders(html: str, run: Run) -> dict[str, str]:
    """With what stands for each. They are this process's, the worker's, and those of the files in tracebacks."""
    folders = dict.fromkeys([*map(str, sys.path), sys.prefix, sys.base_prefix], "…")
    with suppress(OSError):
        folders[str(Path.cwd())] = "."
    with suppress(WorkbenchError):
        params = run.state.attempt.read_request()["params"]
        folders |= dict.fromkeys(params.get("path", ()), "…")
        folders[params.get("cwd", "")] = "."
    folders = {folder.rstrip("/\\"): name for folder, name in folders.items() if _is_below_the_root(folder)}
    for match in SOURCE_FILE.finditer(html):
        file = unescape(match[1] or match[2])
        if library := LIBRARY_FOLDER.match(file):
            folders.setdefault(library[0], "…")
        elif not file.startswith(tuple(folder + separator for folder in folders for separator in "/\\")):
            folders.setdefault(re.sub(r"[/\\][^/\\]*$", "", file), "…")
    folders = {os.path.expanduser("~"): "~", **folders}  # noqa: PTH111
    folders[str(run.path.parent.parent)] = "WORKBENCH_HOME"
    return {folder: name for folder, name in folders.items() if _is_below_the_root(folder)}


def _is_below_the_root(folder: str) -> bool:
    """The run may come from another system."""
    return any(path.is_absolute() and path.name for path in (PurePosixPath(folder), PureWindowsPath(folder)))
