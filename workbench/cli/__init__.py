"""The `workbench` command."""

from workbench.cli.commands import main

__all__ = ["main"]
