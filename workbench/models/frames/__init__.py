"""The frames that a run records for its map while it trains. `workbench.maps` lays them out and reads them."""
