"""What families train on: data sets and graphs, their readers and their stored layout."""
