"""Project vectors onto a plane."""
