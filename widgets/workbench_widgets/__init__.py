"""The notebook views of the workbench. Users reach them as `workbench.widgets`."""
