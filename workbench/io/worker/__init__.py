"""Read tables of text as people save them."""
