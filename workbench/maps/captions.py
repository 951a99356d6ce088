"""The sentences under a map: what a frame shows, and how far it can be trusted.

A frame is the 2-D coordinates of the points of a map at one moment.
A point's trust is the share of its true nearest neighbours that are also its neighbours on the map.
Landmarks are the points that UMAP lays out, if it cannot take them all.
"""

from workbench.models.frames.folder import Frame
from workbench.units import counted

TYPE_COUNTS = ("drawn_types", "hidden_types")  # facts of a map of cells and genes


def caption(kind: str, frame: Frame) -> str:
    """Describe a frame, as in "UMAP of 5,000 of 80,000 points, epoch 3"."""
    facts, count = frame.facts, len(frame.values)
    total, laid_out = facts["total"], facts.get("landmarks", count)
    text = f"{kind.upper()} of " + (counted(count, "point") if count == total else f"{count:,} of {total:,} points")
    if "hidden_types" in facts:
        drawn, hidden = (" and ".join(map(counted, facts[key].values(), facts[key])) for key in TYPE_COUNTS)
        text = f"{kind.upper()} of {drawn}" + ("" if count == total else " in a sample")
        text += f", with {hidden} placed among them and hidden at first"
        count = sum(facts["drawn_types"].values())
    if laid_out < count:
        text += f" ({laid_out:,} laid out, the others placed beside their nearest)"
    if facts["epoch"] is not None:
        text += f", epoch {facts['epoch']}"
        if facts.get("is_kept", False):
            text += ", which was kept"
    return text


def trust_caption(frame: Frame) -> str:
    """Say how many true neighbours the frame keeps together, or return "" if that was not measured."""
    facts = frame.facts
    if not facts.get("neighbors"):
        return ""
    drawn = sum(facts.get("drawn_types", {}).values()) or len(frame.values)
    among = f", among {facts['measured']:,} of them" if facts["measured"] < drawn else ""
    return f"{facts['trust']:.0%} of a point's {facts['neighbors']} true neighbours stay neighbours here{among}"
