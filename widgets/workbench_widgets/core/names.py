"""What a view calls the entities in a table."""

import pandas as pd


def titles(rows: pd.DataFrame) -> list[str]:
    """Each row's name, after its display name if it has one."""
    if "display_name" not in rows:
        return rows["name"].tolist()
    pairs = zip(rows["name"], rows["display_name"].astype("string").fillna(""), strict=True)
    return [name if shown in ("", name) else f"{shown} ({name})" for name, shown in pairs]
