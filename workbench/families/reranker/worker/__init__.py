"""What runs in workers: counting rules, fitting the ranker, and answering queries."""
