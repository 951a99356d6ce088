"""The frames of an embedding map, as workers write them and views read them."""
