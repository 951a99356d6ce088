"""Write each spec's table of settings into the manual. With `--check`, fail if one is out of date instead."""

import re
import sys
from pathlib import Path

import workbench as wb
from workbench.models.spec import settings_of

PAGES = {"training.md": wb.Embedding, "gnn.md": wb.GNN, "dna.md": wb.SequenceCNN, "reranking.md": wb.Reranker}
HEADER = "| setting | meaning | values | default |\n| --- | --- | --- | --- |\n"

for name, spec in PAGES.items():
    page = Path(__file__).parent.parent / "docs" / name
    rows = "".join(
        f"| `{key}` | {own.meaning} | {own.values} | {own.default} |\n" for key, own in settings_of(spec).items()
    )
    before, after = re.split(rf"{re.escape(HEADER)}(?:\|.*\n)*", old := page.read_text("utf-8"))
    if (new := before + HEADER + rows + after) != old:
        sys.exit(1) if "--check" in sys.argv else page.write_text(new, "utf-8")
