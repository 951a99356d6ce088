"""Run any function, or a cell, as a supervised job."""
