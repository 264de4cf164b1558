"""The calls that are timed, each in SaC and in Python, and their inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse


@dataclass(frozen=True)
class Case:
    """`sac` and `python` are expressions over the names of `inputs`. Statements may stand before the one in `sac`."""

    sac: str
    python: str
    results: int = 1
    # Applied to both sides before they are compared; None where they cannot agree.
    compared: Callable[[Any], Any] | None = np.asarray
    tolerance: float = 1e-8


def inputs(large: bool, folder: Path) -> dict[str, Any]:
    """Vectors have 1,000 or 1,000,000 elements, and matrices 32 or 1,000 rows; 500 where they are decomposed."""
    rng = np.random.default_rng(0)
    side, order = (1000, 500) if large else (32, 32)
    n = 1_000_000 if large else 1000
    a, b = rng.standard_normal((2, side, side))
    v, w = rng.standard_normal((2, n))
    spd = a @ a.T + side * np.eye(side)
    places, lower, upper = scipy.linalg.lu(a, p_indices=True)
    table = rng.standard_normal((n // 10, 4))
    pd.DataFrame(table, columns=list("abcd")).to_csv(folder / "in.csv", index=False)
    np.save(folder / "in.npy", v)
    np.savez(folder / "in.npz", v=v, w=w)
    rows, columns = rng.integers(0, n // 10, (2, n), np.int32)
    csr = scipy.sparse.csr_array((v, (rows, columns)), (n // 10, n // 10))
    mostly = np.where(a > 1.5, a, 0)
    return {
        "n": n,
        "side": side,
        "v": v,
        "w": w,
        "u": rng.random(n),
        "gaps": np.where(w > 1, np.nan, v),
        "holes": np.where(b > 1, np.nan, a),
        "p": w > 0,
        "flags": a < 3,
        "z": v + 1j * w,
        "half": np.fft.rfft(v),
        "k": rng.integers(0, 1000, n, np.int32),
        "ks": rng.integers(0, 1000, (n, 2), np.int32) % side,
        "places": rng.integers(0, n, n, np.int32),
        "bins": np.zeros(1000),
        "knots": np.sort(rng.standard_normal(1000)),
        "a": a,
        "b": b,
        "x": b[0],
        "spd": spd,
        "ortho": np.linalg.qr(a)[0],
        "factors": lower - np.eye(side) + upper,
        "order": np.argsort(places).astype(np.int32),
        "pivots": scipy.linalg.lu_factor(a)[1],
        "chol": np.linalg.cholesky(spd),
        "square": a[:order, :order].copy(),
        "tall": rng.standard_normal((4 * side, side // 4)),
        "heights": rng.standard_normal(4 * side),
        "zm": (a + 1j * b)[:order, :order].copy(),
        "cube": v.reshape(-1, 100 if large else 10, 100 if large else 10),
        "table": table,
        "rows": rows,
        "columns": columns,
        "csr": csr,
        "thin": csr[:, : n // 100].tocsr()[: n // 100],
        "cx": w[: n // 10],
        "cm": w[: 8 * (n // 10)].reshape(-1, 8),
        "tx": w[: n // 100],
        "mostly": mostly,
        "scattered": scipy.sparse.csr_array(mostly),
    }


def alike(names: str, arguments: str, module: str = "np") -> list[Case]:
    """Functions with the same arguments on both sides; `ours=theirs` where their names differ."""
    pairs = [name.partition("=") for name in names.split()]
    return [Case(f"{ours}({arguments})", f"{module}.{theirs or ours}({arguments})") for ours, _, theirs in pairs]


def along(names: str, array: str, axes: tuple[int, ...] = (0, 1)) -> list[Case]:
    pairs = [name.partition("=") for name in names.split()]
    return [
        Case(f"{ours}({axis}, {array})", f"np.{theirs or ours}({array}, axis={axis})")
        for ours, _, theirs in pairs
        for axis in axes
    ]


SCANS = "cumsum cummin=minimum.accumulate cummax=maximum.accumulate"
MOMENTS = "argmin argmax mean variance=var stddev=std median"
SKIPPING = "nansum nanmean nanvariance=nanvar nanstddev=nanstd nanmin nanmax nanargmin nanargmax nanmedian"
PHILOX = "np.random.Generator(np.random.Philox(key=1))"

MODULES: dict[str, list[Case]] = {
    "LinearAlgebra": [
        Case("identity(side)", "np.eye(side)"),
        Case("dot(v, w)", "v @ w"),
        Case("matmul(a, b)", "a @ b"),
        Case("matmul(a, x)", "a @ x"),
        Case("f, o = lu(a); f", "lapack.dgetrf(a)[0]"),
        Case("luSolve(factors, order, x)", "lapack.dgetrs(fortran_factors, pivots, x)[0]"),
        Case("solve(a, x)", "np.linalg.solve(a, x)"),
        Case("solve(a, b)", "np.linalg.solve(a, b)"),
        Case("inverse(a)", "np.linalg.inv(a)"),
        Case("determinant(ortho)", "np.linalg.det(ortho)"),
        Case("cholesky(spd)", "lapack.dpotrf(spd, lower=1)[0]"),
        Case("choleskySolve(chol, x)", "lapack.dpotrs(chol.T, x)[0]"),
    ],
    "Sort": [*alike("sort grade=argsort", "v"), *alike("sort", "places"), *along("sort grade=argsort", "a")],
    "Scan": [
        *alike(SCANS, "v"),
        Case("cumprod(1.0 + 1e-3 * v)", "np.cumprod(1.0 + 1e-3 * v)"),
        *alike("cumsum", "k"),
        *along("cumsum cummax=maximum.accumulate", "a"),
    ],
    "Indexing": [
        Case("which(p)", "np.flatnonzero(p)"),
        Case("filter(p, v)", "v[p]"),
        Case("gather(places, v)", "v.take(places)"),
        Case("scatter(v, places, w)", "(r := v.copy(), r.put(places, w))[0]"),
        Case("scatterAdd(bins, k, v)", "(r := bins.copy(), np.add.at(r, k, v))[0]"),
        Case("bincount(1000, k)", "np.bincount(k, minlength=1000)"),
        Case("histogram(100, -3.0, 3.0, v)", "np.histogram(v, 100, (-3, 3))[0]"),
    ],
    "Statistics": [
        *alike(MOMENTS, "v"),
        *along(f"sum prod minval=min maxval=max {MOMENTS}", "a"),
        *along("all any", "flags"),
    ],
    "Elementary": [
        *alike("sin cos tan atan sinh cosh tanh asinh exp exp2 expm1 cbrt", "v"),
        *alike("floor ceil rint round trunc fabs sign signbit isnan isinf finite=isfinite", "v"),
        *alike("asin acos atanh log log2 log10 log1p sqrt", "u"),
        *alike("atan2 hypot copysign fmod fmin fmax nextafter", "v, w"),
        *alike("pow", "u, w"),
        *alike("erf erfc exp10 tgamma=gamma lgamma=gammaln", "u", "special"),
        Case("acosh(1.0 + u)", "np.acosh(1.0 + u)"),
        Case("jn(3, u)", "special.jv(3, u)"),
        Case("yn(3, u)", "special.yn(3, u)"),
        Case("logb(v)", "np.frexp(v)[1] - 1"),
        Case("remainder(v, w)", "v - w * np.rint(v / w)"),
        Case("fdim(v, w)", "np.maximum(v - w, 0)"),
        Case("fma(u, v, w)", "u * v + w"),
        Case("ldexp(v, k)", "np.ldexp(v, k)"),
        Case("frexp(v)", "np.frexp(v)", results=2),
        Case("modf(v)", "np.modf(v)", results=2),
        Case("sincos(v)", "np.sin(v), np.cos(v)", results=2),
    ],
    "RandomArray": [
        Case("randomBits(1, [n])", "np.random.Philox(key=1).random_raw(n)"),
        Case("uniform(1, [n])", f"{PHILOX}.random(n)"),
        Case("normal(1, [n])", f"{PHILOX}.standard_normal(n)", compared=None),
        Case("randomInts(1, [n], 0, 1000)", f"{PHILOX}.integers(0, 1000, n, np.int32)", compared=None),
    ],
    "FFT": [
        *alike("fft ifft", "z", "np.fft"),
        *alike("fft rfft", "v", "np.fft"),
        Case("irfft(half, n)", "np.fft.irfft(half, n)"),
        *alike("fftn ifftn", "zm", "np.fft"),
    ],
    "Csv": [
        Case('readCsv("in.csv")', "pd.read_csv('in.csv').to_numpy()"),
        Case('readCsv("in.csv", "c")', "pd.read_csv('in.csv', usecols=['c'])['c']"),
        Case('writeCsv("out.csv", table); 0', "pd.DataFrame(table).to_csv('out.csv', index=False) or 0"),
    ],
    "Npy": [
        Case('readNpy("in.npy")', "np.load('in.npy')"),
        Case('writeNpy("out.npy", v); 0', "np.save('out.npy', v) or 0"),
    ],
    "Npz": [
        Case('readNpz("in.npz", "w")', "np.load('in.npz')['w']"),
        Case('writeNpz("out.npz", named("v", v) ++ named("w", w)); 0', "np.savez('out.npz', v=v, w=w) or 0"),
    ],
    "Shaping": [
        Case("zeros(n) + v", "np.zeros(n) + v"),
        *alike("ones", "n"),
        *alike("linspace", "0.0, 1.0, n"),
        *alike("clip", "v, -1.0, 1.0"),
        Case("a - broadcast(shape(a), x)", "a - x"),
        Case("transpose([1, 2, 0], cube)", "cube.transpose(1, 2, 0).copy()"),
        Case("astype(v, 0f)", "v.astype(np.float32)"),
    ],
    "Data": [
        *alike("unique", "v"),
        Case("unique(k)", "np.unique(k, return_counts=True)", results=2),
        *alike("searchsorted", "knots, v"),
        *alike("interp", "v, knots, knots"),
        *alike("quantile", "v, [0.1, 0.5, 0.9]"),
        Case("quantile(1, a, 0.9)", "np.quantile(a, 0.9, axis=1)"),
        *alike("nanquantile", "gaps, 0.9"),
        *alike(f"{SKIPPING} nanprod", "gaps"),
        *along("nansum nanmean nanvariance=nanvar nanmin nanargmax", "holes"),
        Case("v[p]", "v[p]"),
        Case("r = v; r[p] = 0.0; r", "np.where(p, 0.0, v)"),
        Case("gatherAt(ks, a)", "a[ks[:, 0], ks[:, 1]]"),
        Case("scatterAdd(a, ks, v)", "(r := a.copy(), np.add.at(r, (ks[:, 0], ks[:, 1]), v))[0]"),
    ],
    "ComplexArrays": [
        Case("real(z)", "z.real.copy()"),
        Case("imag(z)", "z.imag.copy()"),
        *alike("conj abs arg=angle exp log sqrt sin cos", "z"),
        Case("toc(v, w)", "v + 1j * w"),
        Case("asComplex(v)", "v.astype(complex)"),
        Case("polar(u, v)", "u * np.exp(1j * v)"),
        Case("dot(z, z)", "z @ z"),
        *[Case(both, both) for both in ["-z", "v * z", "z / w", "z / (z + v)"]],
        Case("matmul(zm, zm)", "zm @ zm"),
    ],
    "Decompositions": [
        Case("qr(square)", "np.linalg.qr(square)", results=2, compared=np.abs),
        Case("lstsq(tall, heights)", "np.linalg.lstsq(tall, heights)[0]"),
        Case("eigh(square)", "np.linalg.eigh(square)", results=2, compared=np.abs),
        Case("svd(square)", "np.linalg.svd(square, full_matrices=False)", results=3, compared=np.abs),
        Case("svd(tall)", "np.linalg.svdvals(tall)"),
    ],
    "Sparse": [
        Case(
            "s = sparse(csr.extents, rows, columns, v); s.starts", "csr_array((v, (rows, columns)), csr.shape).indptr"
        ),
        Case("s = sparse(mostly); s.values", "csr_array(mostly).data"),
        Case("s = transpose(csr); s.values", "csr.T.tocsr().data"),
        Case("dense(scattered)", "scattered.toarray()"),
        Case("matmul(csr, cx)", "csr @ cx"),
        Case("matmul(cx, csr)", "cx @ csr"),
        Case("matmul(csr, cm)", "csr @ cm"),
        Case("s = matmul(thin, thin); s.values", "(thin @ thin).data", compared=np.sort),
    ],
    "Functional": [
        Case("map(t -> t * t, v)", "v * v"),
        Case("reduce(max, 0.0, v)", "np.maximum.reduce(v, initial=0)"),
        Case("scan(max, -9.0, v)", "np.maximum.accumulate(v)"),
    ],
    "Solvers": [
        Case(
            "findRoot(t -> sum(u * t * t * t + u * t) - tod(n), 0.0, 9.0)",
            "scipy.optimize.brentq(lambda t: (u * t * t * t + u * t).sum() - n, 0, 9, xtol=1e-15)",
        ),
        Case(
            "integrate(t -> Math::exp(-t) * Math::sin(tod(side) * t), 0.0, 1.0)",
            "scipy.integrate.quad(lambda t: np.exp(-t) * np.sin(side * t), 0, 1, epsabs=1e-10, limit=2000)[0]",
        ),
        Case(
            "solveOde((t, y) -> -y * y * y, 0.0, 1.0, tx)",
            "scipy.integrate.solve_ivp(lambda t, y: -y * y * y, (0, 1), tx, rtol=1e-8, atol=1e-10).y[:, -1]",
            tolerance=1e-6,
        ),
        Case(
            "conjugateGradient(y -> LinearAlgebra::matmul(spd, y), x)",
            "scipy.sparse.linalg.cg(spd, x, rtol=1e-10)[0]",
        ),
    ],
}
