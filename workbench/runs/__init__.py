"""Find, list, sweep and clean runs. The attribute `workbench.runs` is the function, so import with `from`."""
