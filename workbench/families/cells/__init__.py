"""Single-cell data as the kernel sees it: the reader, and what a model of cells adds."""
