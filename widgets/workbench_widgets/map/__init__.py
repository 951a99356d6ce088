"""The embedding map and the comparison of two maps, with their JavaScript."""
