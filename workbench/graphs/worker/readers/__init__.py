"""Parse the formats that graphs come in."""
