"""Import graphs into the store, and read them back."""
