"""The map's script and style, and a scene as HTML that needs no kernel and no network.

A scene is all that a map shows, packed for the browser: an outline in JSON, and gzipped parts that hold the points.
"""

import base64
import gzip
import json
import re
from functools import cache
from html import escape
from importlib.metadata import distribution
from pathlib import Path

from workbench_widgets.core.markup import CSS, Markup, tag
from workbench_widgets.map.scene import Scene

FOLDER = Path(__file__).parent
IMPORT = re.compile(r'^import .* from "\./(\w+)\.js";\n', re.MULTILINE)
SHEETS = sorted(FOLDER.glob("*.css"), key=lambda sheet: (sheet.stem != "map", sheet.stem))  # map.css is the base
STYLE = "".join(sheet.read_text(encoding="utf-8") for sheet in SHEETS)
# The page may run its own scripts, of which regl writes some, and can load nothing.
POLICY = "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' blob:; style-src 'unsafe-inline'; img-src data:"


def script(entry: str) -> str:
    """Join a JavaScript module and all that it imports into one, which is what anywidget and a single page need.

    The modules then share one scope, so no two may declare the same name at their top level.
    """
    sources: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in sources:
            source = (FOLDER / f"{name}.js").read_text(encoding="utf-8")
            for imported in IMPORT.findall(source):
                add(imported)
            sources[name] = IMPORT.sub("", source)

    add(entry)
    return "\n".join(sources.values())


@cache
def library() -> bytes:
    """Return jupyter-scatter's JavaScript bundle, gzipped, and made to export the WebGL library regl that it holds."""
    bundle = Path(str(distribution("jupyter-scatter").locate_file("jscatter/bundle.js"))).read_bytes()
    return gzip.compress(bundle + b"\nexport { require_regl };\n", 6, mtime=0)


def fragment(scene: Scene, *, fills_page: bool = False) -> Markup:
    """Return the HTML of a map, with its data and scripts. A page can hold only one."""
    parts = {key: base64.b64encode(part).decode() for key, part in {**scene.parts, "library": library()}.items()}
    data = json.dumps({"scene": scene.outline(), "parts": parts}).replace("<", "\\u003c")
    return Markup(
        f'<style>{STYLE}</style><div id="map" class="{"wb-whole" if fills_page else ""}"></div>'
        "<noscript>The map needs JavaScript.</noscript>"
        f'<script type="application/json" id="map-data">{data}</script><script type="module">{script("page")}</script>'
    )


def document(title: str, *parts: object, style: str) -> str:
    """Return a complete HTML document with these parts as its body."""
    return (
        '<!DOCTYPE html><html lang="en" class="wb-page"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        f"<title>{escape(title)}</title><style>{CSS}</style>{tag('body', *parts, cls='wb', style=style)}</html>"
    )


def page(scene: Scene, title: str) -> str:
    """Return a document that a map fills."""
    heading = tag("div", title, cls="title", style="margin-bottom:8px")
    return document(title, heading, fragment(scene, fills_page=True), style="margin:14px 20px;max-width:none")
