"""Call a user's function, in a worker."""
