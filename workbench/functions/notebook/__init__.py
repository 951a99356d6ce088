"""Run a notebook's cell in a worker, so that afterwards the notebook is as if the cell had run in the kernel.

    kernel                                      worker
    sending: the variables that the cell needs  ->  a parcel of inputs  ->  the cell runs on copies
    receiving: changes the originals in place   <-  a parcel of changes <-  `changes` finds what differs

Both processes number the objects of the inputs alike, since pickle does. The changes refer to those objects by number.
So what did not change does not travel back, and what was one object in the kernel stays one.
After a kernel restart the originals are gone, and the stored inputs take their place.
"""
