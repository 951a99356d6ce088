"""The sentences under a map: what a frame shows, and how far it can be trusted.

A frame is the 2-D coordinates of the points of a map at one moment.
A point's trust is the share of its true nearest neighbours that are also its neighbours on the map.
Landmarks are the points that UMAP lays out, if it cannot take them all.
"""

from workbench.models.frames.folder import Frame


def caption(kind: str, frame: Frame) -> str:
    """Describe a frame, as in "UMAP of 5,000 of 80,000 points, epoch 3"."""
    facts, count = frame.facts, len(frame.values)
    text = f"{kind.upper()} of {count:,} of {facts['total']:,} points"
    if facts.get("landmarks", count) < count:
        text += f" ({facts['landmarks']:,} laid out, the others placed beside their nearest)"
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
    among = f", among {facts['measured']:,} of them" if facts["measured"] < len(frame.values) else ""
    return f"{facts['trust']:.0%} of a point's {facts['neighbors']} true neighbours stay neighbours here{among}"
