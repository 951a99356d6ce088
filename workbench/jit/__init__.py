"""A tracing compiler: machine code from Python functions, through LLVM.

A function is run once with stand-ins for its arguments, and what it does to them is recorded. So Python's own `if` and
`for` choose what is compiled, and those of `control` are carried out when it runs. Vectors are explicit. That leaves
LLVM little to work out, and the training step compiles in a tenth of the time that numba takes for it.

    def total(x: Array) -> Value:
        sums = Variable(vector(0.0))
        for k in lanes(x.width):
            sums += x[k]
        return across(sums)

    Compiled(total, "a sum")(np.ones(100, np.float32))

To write such a function, see `values`, `arrays`, `control` and `functions`. To see how it is run, start at `compiling`.
"""
