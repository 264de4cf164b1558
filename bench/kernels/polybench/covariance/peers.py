from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return (make([n + n // 6, n], 1),)


def with_numpy(data: Array) -> Array:
    centred = data - data.mean(axis=0)
    products = centred.T @ centred
    products /= len(data) - 1
    return products
