"""One folder for each kind of model. Each registers its `FAMILY` under the entry point group `workbench.families`."""
