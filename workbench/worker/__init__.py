"""The entry point of a worker process. The work itself is in the `worker` folder of each layer and family."""
