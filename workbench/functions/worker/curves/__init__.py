"""Curves from code that knows nothing of us: its printed lines, its bars and the hooks of its framework."""
