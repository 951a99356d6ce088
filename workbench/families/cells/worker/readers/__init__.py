"""Parse the formats that count matrices come in."""
