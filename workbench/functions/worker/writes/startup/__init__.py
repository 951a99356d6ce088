"""This folder is on the PYTHONPATH of the processes that the user's code starts."""
