"""What any family trains on: `Dataset`, its files, and how a reader imports it."""
