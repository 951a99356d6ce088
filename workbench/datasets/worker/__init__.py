"""Put the standard sets together, in workers."""
