"""Give a worker the user's own modules as they were when the run started.

    kernel                                                    worker, and each Python process that it starts
    copying: their sources, into `inputs/modules.zip`     ->  importing: runs that copy, under the real file names
    edits: those that changed since the kernel's import   ->  refused if their variables are in doubt

A sweep's trials share the sweep's copy. The modules' variables travel by `notebook.module_values`.
"""
