"""Everything that runs in worker processes, and the only place for heavy imports."""
