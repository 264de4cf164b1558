"""Writes the expected output of the golden programs in tests/golden/science, from NumPy and SciPy.

Each function here mirrors the program of its name. Needs `pip install numpy scipy`.
"""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy import integrate, optimize, special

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
    yield "median of large numbers", np.median([1.5, 1.7])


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
    large = sample(301, 301)
    yield "several strips", np.linalg.solve(large, sample(301, 100))
    yield "large cholesky", np.linalg.cholesky(large @ large.T + np.eye(301))
    yield "floats", np.rint(100 * np.array([np.linalg.solve(positive, v), np.linalg.cholesky(positive)[:, 0]]))
    yield "singular", [0, 0, np.linalg.det(sample(0, 0))]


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


def shaping() -> Reports:
    a = sample(2, 3, 4)
    column = sample(3, 1)
    yield "zeros and ones", [0, 0, 1, 1, 1, 0]
    yield "linspace", [*np.linspace(0, 1, 5), *np.linspace(2, 3, 1)]
    yield "last point", np.linspace(0.1, 0.7, 50)[49] == 0.7
    yield "size", [a.size, 1]
    yield "clip", np.clip(a, -0.5, 0.25)
    yield "special values", [np.isnan(np.nan), np.isinf(np.inf), np.isnan(np.clip(np.nan, 0, 1))]
    yield "broadcast", a - column
    yield "broadcast a scalar", np.broadcast_to(5, 2)
    yield "broadcast both", column * digits(2, 1, 4)
    yield "transpose", a.transpose(1, 2, 0)
    yield "order at run time", a.transpose(2, 0, 1)
    yield "astype", (10 * a).astype(int)


def data() -> Reports:
    v = sample(3001)
    a = sample(6, 5)
    holes = np.where(a > 0.4, np.nan, a)
    knots = [-0.5, 0, 0, 0.25, 0.75]
    yield "unique", np.unique(digits(3, 4))
    yield "counts", np.unique([np.nan, 1, np.nan, -0.0, 0], return_counts=True)[1]
    yield "searchsorted", np.searchsorted(knots, [0, np.nan, -1, *v])
    yield "from the right", np.searchsorted(knots, [0, 0.75], "right")
    yield "interp", np.interp([0, 0.75, *v], knots, [1, 2, 3, -1, 5])
    yield "quantile", np.quantile(v, [0, 0.1, 0.5, 0.9999, 1])
    yield "along an axis", np.quantile(a, [0.25, 0.7], 0)
    yield "nanquantile", np.nanquantile(holes, 0.3, 1)
    yield "whole array", [np.nansum(holes), np.nanprod(holes), np.nanmean(holes), np.nanstd(holes), np.nanmedian(holes)]
    yield "extremes", [np.nanmin(holes), np.nanmax(holes), np.nanargmin(holes), np.nanargmax(holes)]
    yield "lines", [*np.nanmean(holes, 0), *np.nanvar(holes, 1), *np.nanmin(holes, 0), *np.nanargmax(holes, 1)]
    yield "nothing left", np.isnan([np.fmax.reduce([np.nan]), np.nanmin([np.nan, np.inf]), np.quantile(holes, 0.5)])
    yield "mask", a[a < 0]
    b, added = a.copy(), a.copy()
    b[a[:, 0] < 0] = 7
    b[a > 0.5] *= 2
    yield "masked updates", b
    yield "gatherAt", a[*(digits(4, 2) // 2).T]
    np.add.at(added, (digits(40) // 2, digits(40)[::-1] // 2), sample(40))
    yield "scatterAdd", added


def complex_arrays() -> Reports:
    x = sample(3, 4)
    z = sample(3, 4, 2) @ [1, 1j]
    yield "parts", [z.real, z.imag, abs(z), np.angle(z)]
    yield "functions", [z.conj(), -z, np.exp(z), np.log(z), np.sqrt(z), np.sin(z), np.cos(z)]
    yield "constructors", [x + 2j * x, x * np.exp(1j * x), x]
    yield "with reals", [x * z, z * 2, x * 1j, z / x, 1 / z, x + z, z - 1, x - 1j]
    yield "matmul", z @ z.T
    yield "mixed products", [x @ z.T, z @ x.T]
    yield "vectors", [*(z @ z[0]), z[0] @ z[1]]
    yield "rfft", np.fft.rfft(sample(2, 18))
    yield "odd", np.fft.rfft(sample(7, 3), axis=0)
    yield "long", np.fft.rfft(sample(40000))
    yield "shortest", [*np.fft.rfft([3]), *np.fft.rfft([1, 2])]
    yield "irfft", np.fft.irfft(z, 6)
    yield "odd inverse", np.fft.irfft(z, 5, axis=0)


def decompositions() -> Reports:
    tall = sample(150, 70)
    twice = np.hstack([sample(6, 2)] * 2)
    values, vectors = np.linalg.eigh(sample(140, 140))
    yield "q", abs(np.linalg.qr(tall)[0])
    yield "q times r", tall
    yield "wide r", abs(np.linalg.qr(sample(3, 5))[1])
    yield "eigenvalues", values
    yield "eigenvectors", abs(vectors)
    yield "very large", np.linalg.eigvalsh(sample(4, 4) * 1e200) / 1e200
    yield "singular values", np.linalg.svdvals(tall)
    yield "product", tall
    yield "wide", np.linalg.svdvals(sample(3, 5))
    yield "lstsq", np.linalg.lstsq(tall, sample(150, 2))[0]
    yield "shortest", np.linalg.lstsq(sample(3, 5), sample(3))[0]
    yield "rank 2", np.linalg.lstsq(twice, sample(6))[0]
    yield "q of rank 2", [np.eye(4), twice[:4]]
    yield "empty", np.linalg.lstsq(sample(0, 2), sample(0))[0]


def sparse() -> Reports:
    s = scipy.sparse.csr_array((sample(60), (digits(60), digits(60)[::-1])), (11, 10))
    t = scipy.sparse.csr_array(np.maximum(sample(10, 7), 0))
    yield "dense", s.toarray()
    yield "starts", [*s.indptr, *t.indptr]
    yield "transpose", s.T.toarray()
    yield "by a vector", [*(s @ sample(10)), *(sample(11) @ s)]
    yield "long and short rows", np.where(sample(6, 130) > 0, sample(6, 130), 0) @ sample(130)
    yield "by a matrix", s @ sample(10, 3)
    yield "a matrix by it", sample(2, 11) @ s
    yield "both sparse", (s @ t).toarray()


def solvers() -> Reports:
    def oscillator(t: float, y: np.ndarray) -> list[float]:
        return [y[1], (1 - y[0] ** 2) * y[1] - y[0] + np.sin(t)]

    def second_differences(n: int) -> np.ndarray:
        return 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)

    yield "roots", [optimize.brentq(np.cos, 0, 3), 0, optimize.brentq(lambda x: (x > 0.3) - 0.5, 0, 1)]
    yield "smooth", integrate.quad(lambda x: np.exp(-x) * np.sin(20 * x), 3, 0)[0]
    yield "singular", [integrate.quad(lambda x: (1 - x) ** -0.5, 0, 1)[0], integrate.quad(np.log, 0, 1)[0]]
    bell, tail = integrate.quad(lambda x: np.exp(-x * x), -np.inf, np.inf), integrate.quad(lambda x: x**-1.5, 1, np.inf)
    yield "infinite", [bell[0], tail[0]]
    yield "oscillator", integrate.solve_ivp(oscillator, (0, 5), [2, 0], t_eval=[0, 1, 5], rtol=1e-11, atol=1e-12).y.T
    yield "backwards", integrate.solve_ivp(lambda t, y: -t * y, (2, 0), [0.1], rtol=1e-11, atol=1e-12).y[0, -1]
    yield "poisson", scipy.linalg.solve_sylvester(second_differences(9), second_differences(7), sample(9, 7))


PROGRAMS: list[Callable[[], Reports]] = [
    *[scan, sort, indexing, statistics, random, linear_algebra, fft, elementary],
    *[shaping, data, complex_arrays, decompositions, sparse, solvers],
]

if __name__ == "__main__":
    for program in PROGRAMS:
        (FOLDER / f"{program.__name__}.out").write_text("".join(summary(*report) for report in program()))
