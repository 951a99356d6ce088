"""The views of runs: the dashboard, its curves, the list of runs and the report."""
