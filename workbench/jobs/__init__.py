"""The one lifecycle that all work goes through.

    kernel --request--> supervisor --starts, watches--> worker
       ^                    | status.json                  | events, checkpoints
       +---- Job <----- the job's folder <-----------------+

This package runs in the kernel and in the supervisor, so it imports nothing heavy.
"""
