"""The classifier for graphs with types or relations: averages along typed paths, taken once, and a dense network."""
