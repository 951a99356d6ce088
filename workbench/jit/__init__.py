"""Machine code from Python functions, through LLVM.

A function is run once with stand-ins for its arguments, and what it does to them is recorded. So Python's own `if` and
`for` choose what is compiled, and those of `control` are carried out when it runs. Vectors are explicit. That leaves
LLVM little to work out, and the training step compiles in a tenth of the time that numba takes for it.
"""
