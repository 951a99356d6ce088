"""The record of how one file was read, which the manifest stores and the data's display shows."""

from workbench.store.files import Json


def file_account(role: str, label: str, rows: int, form: str, notes: list[str], first: Json | None = None) -> Json:
    """`role` is a split, or an argument such as "nodes". `form` says how it was read, and `first` is its first row."""
    return {
        "split": role,
        "label": label,
        "rows": rows,
        "form": form,
        "notes": notes,
        "columns": {},
        "first": first or {},
    }
