"""The labels by which views show entities."""

import pandas as pd


def titles(rows: pd.DataFrame) -> list[str]:
    """Return a label for each row: "display name (name)", or just the name if it has no other display name."""
    if "display_name" not in rows:
        return rows["name"].tolist()
    display_names = rows["display_name"].astype("string").fillna("")
    return [
        name if display_name in ("", name) else f"{display_name} ({name})"
        for name, display_name in zip(rows["name"], display_names, strict=True)
    ]
