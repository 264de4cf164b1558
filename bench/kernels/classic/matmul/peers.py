from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return make([n, n], 1), make([n, n], 2)


def with_numpy(a: Array, b: Array) -> Array:
    return a @ b


with_jax = with_numpy
