"""Save and load arrays of any size, through workers."""
