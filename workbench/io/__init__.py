"""From a source to a table: what kind of file it is, its text, its header and its values."""
