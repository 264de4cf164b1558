"""Writes the expected output of the golden programs in tests/golden/science, from NumPy and SciPy.

Each function here mirrors the program of its name. Needs `pip install numpy scipy`.
"""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import scipy.linalg
from scipy import special

FOLDER = Path(__file__).resolve().parent.parent / "golden" / "science"

Reports = Iterator[tuple[str, object]]


def sample(*shape: int) -> np.ndarray:
    k = np.arange(np.prod(shape)) + 7
    return (k * k * 79193 % 1000003 / 500000 - 1).reshape(shape)


def digits(*shape: int) -> np.ndarray:
    return ((sample(*shape) + 1) * 4.999).astype(int)


def summary(label: str, value: object) -> str:
    array = np.asarray(value)
    if np.iscomplexobj(array):
        array = np.stack([array.real, array.imag], axis=-1)
    flat = array.astype(float).ravel()
    words = [label, "[", *map(str, array.shape), "]", *(f"{number:.9f}" for number in flat[:8])]
    if flat.size > 8:
        words += ["...", f"{flat @ (np.arange(flat.size) % 97 + 1):.9f}"]
    return " ".join(words) + "\n"


def scan() -> Reports:
    v = sample(70001)
    a = sample(3, 5, 4)
    yield "cumsum", np.cumsum(v)
    yield "last axis", np.cumsum(a, 2)
    yield "first axis", np.cumprod(a, 0)
    yield "middle axis", np.maximum.accumulate(a, 1)
    yield "axis at run time", np.minimum.accumulate(digits(4, 6), 1)
    yield "rank at run time", np.cumsum(a, 1)
    yield "cumprod", np.cumprod([1, 2, 3, 4])
    yield "empty", np.cumsum(sample(2, 0), 1)
    yield "nan", np.minimum.accumulate([2, np.nan, 1]) == np.maximum.accumulate([2, np.nan, 1])


def sort() -> Reports:
    v = sample(70001)
    a = sample(30, 70, 2)
    odd = np.array([np.nan, 0.0, -np.nan, -0.0, -np.inf, 5e-324, -3.0])
    yield "sort", np.sort(v)
    yield "grade", np.argsort(v, kind="stable")
    yield "input is kept", v
    yield "ties", np.argsort(digits(70001), kind="stable")
    yield "middle axis", np.sort(a, 1)
    yield "first axis", np.argsort(a, 0, kind="stable")
    yield "floats", np.sort(sample(2, 4).astype(np.float32))
    yield "signed", np.sort([3, -(2**31), -1, 0])
    yield "unsigned", np.sort(np.array([2**64 - 1, 5, 0], np.uint64)) >> 40
    yield "special values", np.argsort(odd, kind="stable")
    yield "nan last", np.sort(odd) == np.sort(odd)
    yield "empty", np.sort(sample(3, 0))


def indexing() -> Reports:
    v = sample(70001)
    m = sample(10, 3)
    picks = digits(14)
    placed, added = m.copy(), m[:, 0].copy()
    placed[picks] = sample(14, 3)
    np.add.at(added, picks, sample(14))
    yield "which", np.flatnonzero(v > 0.5)
    yield "filter", m[m < 0]
    yield "filter rows", m[m[:, 0] < 0]
    yield "filter none", m[m[:, 0] > 2]
    yield "gather", m[digits(2, 2)]
    yield "scatter", placed
    yield "scatterAdd", added
    yield "bincount", np.bincount(digits(70001), minlength=12)
    yield "histogram", np.histogram(v, 7, (-0.5, 0.9))[0]
    yield "edges", np.histogram([*np.arange(12) / 10, np.nan], 10, (0, 1))[0]


def statistics() -> Reports:
    a = sample(3, 40, 4)
    d = digits(4, 7)
    yield "sum", a.sum(1)
    yield "prod", d.prod(0)
    yield "minval", a.min(2)
    yield "maxval", d.max(0)
    yield "all", (d > 1).all(0)
    yield "any", (d > 8).any(1)
    yield "sum of none", sample(0, 2).sum(0)
    yield "first extremes", [d.argmin(), d.argmax(), np.argmin([1, np.nan, 0, np.nan])]
    odd = np.array([[1, np.nan, 0], [np.nan, 1, 2], [np.inf, np.inf, np.inf], [3, 2, -np.inf]])
    yield "nan stays", np.isnan([*odd.min(1), *odd.max(0)])
    yield "infinity stays", np.isinf([*odd.min(1), *(-odd).max(1)])
    yield "places of nan", [*odd.argmin(1), *odd.argmax(0)]
    v = sample(70001)
    yield "one long line", [v.argmin(), v.argmax(), digits(70001).argmax(), v.sum(), v.max()]
    yield "argmin", a.argmin(1)
    yield "argmax", d.argmax(0)
    yield "whole array", [d.mean(), (a + 1e6).var(), a.std(), np.median(a)]
    yield "mean", d.mean(1)
    yield "variance", a.var(1)
    yield "stddev", d.std(0)
    yield "median", np.median(d, 1)


def random() -> Reports:
    bits = np.random.Philox(key=5).random_raw(7)
    u = np.random.Generator(np.random.Philox(key=9)).random((1001, 2))
    yield "bits", bits % 1000003
    yield "uniform", np.random.Generator(np.random.Philox(key=42)).random((301, 203))
    yield "normal", np.sqrt(-2 * np.log1p(-u[:, 0])) * np.cos(2 * np.pi * u[:, 1])
    yield "ints", [-3 + (int(word) * 13 >> 64) for word in bits]


def linear_algebra() -> Reports:
    a = sample(75, 75)
    b = sample(75, 3)
    v = sample(75)
    positive = a @ a.T + np.eye(75)
    places, lower, upper = scipy.linalg.lu(a, p_indices=True)
    yield "identity", np.eye(3)
    yield "dot", v @ v
    yield "by a vector", a @ v
    yield "three axes", digits(2, 3, 4) @ digits(4, 5)
    yield "factors", lower - np.eye(75) + upper
    yield "order", np.argsort(places)
    yield "luSolve", np.linalg.solve(a, v)
    yield "solve", np.linalg.solve(a, b)
    yield "inverse", np.linalg.inv(positive)
    yield "determinants", [np.linalg.det(a), np.linalg.det([[0, 2], [3, 1]])]
    yield "cholesky", np.linalg.cholesky(positive)
    yield "choleskySolve", np.linalg.solve(positive, b)


def fft() -> Reports:
    a = sample(6, 5, 18)
    z = sample(60000, 2) @ [1, 1j]
    yield "one", np.fft.fft([3.0])
    yield "prime", np.fft.fft(sample(16411))
    yield "long", np.fft.fft(z)
    yield "inverse", np.fft.ifft(z)
    yield "long columns", np.fft.fft(sample(2, 16384, 3), axis=1)
    yield "last axis", np.fft.fft(a)
    yield "first axis", np.fft.ifft(np.fft.fft(a, axis=1), axis=0)
    yield "fftn", np.fft.fftn(a)
    yield "ifftn", np.fft.ifftn(np.fft.fft(a))


def elementary() -> Reports:
    x = sample(2, 5)
    y = x + 2
    yield "circular", [np.sin(x), np.cos(x), np.tan(x), np.asin(x), np.acos(x), np.atan(x)]
    yield "hyperbolic", [np.sinh(x), np.cosh(x), np.tanh(x), np.asinh(x), np.acosh(y), np.atanh(x)]
    yield "powers", [np.exp(x), np.exp2(x), np.expm1(x), np.log1p(x), np.cbrt(x), np.sqrt(y)]
    yield "rounding", [np.ceil(y), np.rint(y), np.round(y), np.trunc(-y)]
    yield "special", [special.erf(x), special.erfc(x), special.gamma(x), special.gammaln(x)]
    yield "pow", [np.pow(y, x), np.pow(1.5, x), np.pow(y, -0.7)]
    yield "atan2", [np.atan2(y, x), np.atan2(1.5, x), np.atan2(y, -0.7)]
    yield "fmod", [np.fmod(y, x), np.fmod(1.5, x), np.fmod(y, -0.7)]
    yield "hypot", [np.hypot(y, x), np.hypot(1.5, x), np.hypot(y, -0.7)]
    yield "copysign", [np.copysign(y, x), np.copysign(1.5, x), np.copysign(y, -0.7)]
    yield "logarithms", [np.log(y), np.log2(y), np.log10(y), np.floor(np.log2(y)), 10**x, np.floor(y), np.fabs(x)]
    yield "bessel", [special.jv(0, y), special.jv(3, y), special.yn(1, y)]
    remainder = np.vectorize(math.remainder)
    yield "floats", np.trunc(100 * np.array([special.j1(y), special.y0(y), 10**x, remainder(y, 0.7), special.erf(x)]))
    yield "remainder", [remainder(y, x), remainder(1.5, x), remainder(y, -0.7)]
    yield "nextafter", 1e16 * np.array([np.nextafter(y, x) - y, np.nextafter(1.5, x) - 1.5, np.nextafter(y, 7) - y])
    yield "fdim", np.maximum(0, [2 * x, 0.5 - x, x - 0.5])
    yield "fmin", [np.fmin(x, -x), np.fmin(np.nan, x), np.fmin(x, np.nan)]
    yield "fmax", [np.fmax(x, -x), np.fmax(np.nan, x), np.fmax(x, np.nan)]
    yield "fma", x * y + y
    fractions, exponents = np.frexp(x)
    yield "frexp", [fractions, exponents, np.ldexp(y, exponents), np.ldexp(3.0, exponents), np.ldexp(y, 3)]
    yield "pairs", [*np.modf(5 * x), np.sin(x), np.cos(x)]
    yield "signbit", np.signbit([-0.0, 0.0, -2.0, 2.0])
    odd = [1.0, np.nan, -np.inf]
    yield "classes", [np.isnan(odd), np.isinf(odd), np.isfinite(odd)]
    yield "sign", np.sign(x)


PROGRAMS: list[Callable[[], Reports]] = [scan, sort, indexing, statistics, random, linear_algebra, fft, elementary]

if __name__ == "__main__":
    for program in PROGRAMS:
        (FOLDER / f"{program.__name__}.out").write_text("".join(summary(*report) for report in program()))
