"""The jobs that lead sweeps."""
