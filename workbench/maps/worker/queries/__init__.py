"""The queries that take a job of their own: duplicates, wrong labels, and the classes of new points."""
