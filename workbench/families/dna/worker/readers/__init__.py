"""Parse the formats that sequences, peaks, targets, variants and motifs come in."""
