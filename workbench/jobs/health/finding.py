"""One thing that looks wrong with a run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """What looks wrong with a run: its `kind`, and a `message` with the evidence and what to try."""

    kind: str
    message: str

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"[{self.kind}] {self.message}"
