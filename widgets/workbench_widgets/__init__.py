"""The views of the workbench, one in each module. Users reach them as `workbench.widgets`."""
