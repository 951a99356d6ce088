"""A folder for PYTHONPATH, through which the Python processes that a worker starts use its copy of the modules."""
