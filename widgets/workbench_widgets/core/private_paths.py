"""Remove local folder names from an HTML report, which may be shared. A path inside one becomes relative to it."""

import os
import re
import sys
from contextlib import suppress
from html import unescape
from pathlib import Path, PurePosixPath, PureWindowsPath

from workbench.errors import WorkbenchError
from workbench.jobs.run import Run
from workbench_widgets.core.markup import escape_text

# The file of a traceback's frame or of a warning, in HTML.
SOURCE_FILE = re.compile(
    r"File &quot;([^\n<]+?)&quot;, line \d|(?:^|<pre>)([^\n<]+?\.py):\d+: \w*Warning", re.MULTILINE
)
LIBRARY_FOLDER = re.compile(r".*[/\\](?:(?:site|dist)-packages|python3\.\d+)(?=[/\\])")
# Scripts, styles and embedded images, which must stay as they are.
NOT_TEXT = re.compile(r'(<script\b.*?</script>|<style>.*?</style>|src="data:[^"]*")', re.DOTALL)


def without_private_paths(html: str, run: Run) -> str:
    """Return the run's report with each private folder replaced by a placeholder, such as ~ or WORKBENCH_HOME."""
    placeholders = {}
    for folder, placeholder in _private_folders(html, run).items():
        placeholders[escape_text(folder)] = placeholder
        placeholders[escape_text(repr(folder)[1:-1])] = placeholder  # a repr doubles backslashes
    longest_first = sorted(placeholders, key=len, reverse=True)
    any_folder = "|".join(map(re.escape, longest_first))
    # A match is a whole folder name, with the separator after it if there is one.
    pattern = re.compile(rf"(?<![\w.<~-])({any_folder})(?:([/\\]+)|(?![\w-]|\.\w))")

    def shorten(match: re.Match[str]) -> str:
        placeholder = placeholders[match[1]]
        separator = match[2] or ""
        if separator and placeholder in (".", "…"):
            return ""  # what follows is left as a relative path
        return placeholder + separator

    parts = NOT_TEXT.split(html)  # the text is at the even indices
    parts[::2] = [pattern.sub(shorten, part) for part in parts[::2]]
    return "".join(parts)


def _private_folders(html: str, run: Run) -> dict[str, str]:
    """Return the placeholder for each folder to hide: this process's, the worker's, and those in tracebacks."""
    folders = _python_folders(run)
    for match in SOURCE_FILE.finditer(html):
        file = unescape(match[1] or match[2])
        known_prefixes = tuple(folder + separator for folder in folders for separator in "/\\")
        if library := LIBRARY_FOLDER.match(file):
            folders.setdefault(library[0], "…")
        elif not file.startswith(known_prefixes):
            parent = re.sub(r"[/\\][^/\\]*$", "", file)
            folders.setdefault(parent, "…")
    folders = {os.path.expanduser("~"): "~", **folders}  # noqa: PTH111
    folders[str(run.path.parent.parent)] = "WORKBENCH_HOME"
    return {folder: placeholder for folder, placeholder in folders.items() if _is_below_the_root(folder)}


def _python_folders(run: Run) -> dict[str, str]:
    """Return the placeholders for the import paths and working directories of this process and the run's worker."""
    folders = dict.fromkeys([*map(str, sys.path), sys.prefix, sys.base_prefix], "…")
    with suppress(OSError):
        folders[str(Path.cwd())] = "."
    with suppress(WorkbenchError):
        params = run.state.attempt.read_request()["params"]
        folders |= dict.fromkeys(params.get("path", ()), "…")
        folders[params.get("cwd", "")] = "."
    return {folder.rstrip("/\\"): placeholder for folder, placeholder in folders.items() if _is_below_the_root(folder)}


def _is_below_the_root(folder: str) -> bool:
    """Say whether the path is absolute and no root, on POSIX or on Windows: the run may come from another system."""
    return any(path.is_absolute() and path.name for path in (PurePosixPath(folder), PureWindowsPath(folder)))
