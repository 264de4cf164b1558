"""What calling from Python costs. Needs the `saccade` package.

Each figure is a ratio of two times that take turns within one run. A kernel's time is the median of its calls, since
its least depends on what the caches happen to hold; other times are the least of their rounds. The exit status is 1 if
a figure is past its limit.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import saccade

KERNELS = Path(__file__).with_name("kernels.sac")
SIZES = {
    "axpy": 3000,
    "dot": 3000,
    "matmul": 700,
    "minplus": 500,
    "transposed_sum": 2000,
    "relax": 1000,
    "softmax": 2000,
    "distances": 3000,
    "recurrence": 1500,
    "mandelbrot": 700,
}
ROUNDS = 8
REPEATS = 10
SMALL = """
use Array: all;
double[n] add(double[n] a, double[n] b) { return a + b; }
double[d:shp] add_any_rank(double[d:shp] a, double[d:shp] b) { return a + b; }
double dot(double[n] a, double[n] b) { return sum(a * b); }
double[m,n] twice(double[m,n] a) { return 2.0 * a; }
double[n] set_first(double[n] a) { a[0] = 1.0; return a; }
"""

# A name, the seconds from Python, those that they are compared with, and the limit of their ratio.
Row = tuple[str, float, float, float | None]


def kernels() -> Iterator[Row]:
    """Beside the same kernel in a program. The inputs are NumPy's own arrays."""
    module = saccade.load(KERNELS)
    compiler = Path(sys.executable).with_name("saccade")
    with tempfile.TemporaryDirectory() as scratch:
        for name, size in SIZES.items():
            program = Path(scratch, name)
            subprocess.run([compiler, "build", KERNELS, f"-DKERNEL={name}", "-o", program], check=True)
            function, a, b = getattr(module, name), module.input(size, 1).copy(), module.input(size, 2).copy()
            hosted, alone = [], []
            for _ in range(ROUNDS):
                for _ in range(REPEATS):
                    start = time.perf_counter()
                    result = function(a, b)
                    hosted.append(time.perf_counter() - start)
                    # The program, too, sums its result on all threads and then frees it.
                    total = module.total(result)
                    del result
                lines = subprocess.check_output([program, str(size), str(REPEATS)], text=True).splitlines()
                alone += [float(line.split()[0]) for line in lines]
                np.testing.assert_allclose(total, float(lines[0].split()[1]), rtol=1e-9)
            yield name, median(hosted), median(alone), 1.05


def fastest(statement: str, other: str, names: dict[str, Any], calls: int) -> tuple[float, float]:
    timers = [timeit.Timer(code, globals=names) for code in (statement, other)]
    rounds = [[timer.timeit(calls) / calls for timer in timers] for _ in range(20)]
    return min(own for own, _ in rounds), min(others for _, others in rounds)


def calls() -> Iterator[Row]:
    """Beside `numpy.add`, on vectors of four. `out=` goes through Python code, and has no limit."""
    names = vars(saccade.compile(SMALL)) | {"numpy_add": np.add, "a": np.arange(4.0), "b": np.ones(4)}
    names["large"] = np.zeros(9_000_000)
    for statement in ["add(a, b)", "add_any_rank(a, b)", "dot(a, b)", "add(a, b=b)"]:
        yield statement, *fastest(statement, "numpy_add(a, b)", names, 3000), 2
    update = "set_first(large, out=large)"
    yield update, *fastest(update, "numpy_add(a, b)", names, 300), None


def layouts() -> Iterator[Row]:
    """`2 * a` on a matrix in Fortran's order, beside NumPy's."""
    twice = saccade.compile(SMALL).twice
    for size in (300, 1000, 2048, 3000):
        names = {"twice": twice, "a": np.asfortranarray(np.random.default_rng(0).random((size, size)))}
        yield f"Fortran order, {size}", *fastest("twice(a)", "2 * a", names, 1 + 1_000_000 // size**2), 1.5


def main(parser: argparse.ArgumentParser) -> int:
    tables: dict[str, Callable[[], Iterator[Row]]] = {"kernels": kernels, "calls": calls, "layouts": layouts}
    parser.add_argument("table", nargs="?", choices=tables)
    chosen, holds = parser.parse_args().table, True
    for table in [chosen] if chosen else tables:
        for name, own, other, limit in tables[table]():
            is_within = limit is None or own / other <= limit
            verdict = "" if is_within else f"  above {limit}"
            print(f"{name:30}{own * 1e6:12.2f} us{other * 1e6:12.2f} us{own / other:8.2f}{verdict}", flush=True)
            holds &= is_within
    return 0 if holds else 1
