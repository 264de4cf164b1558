import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import softmax

from bench.python_peer import Arguments, Array, Make


def inputs(n: int, make: Make) -> Arguments:
    return (make([16], 1), make([16, 24], 2), (make([16, 24, 24], 3) - 0.5) * 0.5), make([n, 24], 4)


def objective(mixture: Arguments, points: Array) -> Array:
    logits, means, factors = mixture
    logs = jnp.diagonal(factors, axis1=1, axis2=2)
    lower = jnp.tril(factors, -1) + jax.vmap(jnp.diag)(jnp.exp(logs))
    z = jnp.einsum("pj,cij->pci", points, lower) - jnp.einsum("cj,cij->ci", means, lower)
    each = jax.nn.logsumexp(logits + logs.sum(1) - 0.5 * (z * z).sum(2), axis=1)
    return each.sum() - len(points) * jax.nn.logsumexp(logits)


def with_jax(mixture: Arguments, points: Array) -> Array:
    return jnp.concatenate([g.ravel() for g in jax.grad(objective)(mixture, points)])


def with_numpy(mixture: Arguments, points: Array) -> Array:
    """Blocks of points keep the temporaries in the cache."""
    logits, means, factors = mixture
    k, d = means.shape
    i = np.arange(d)
    lower = np.tril(factors)
    lower[:, i, i] = np.exp(factors[:, i, i])
    heights, centres = logits + factors[:, i, i].sum(1), np.einsum("cij,cj->ci", lower, means)
    shares, pulls, moments = np.zeros(k), np.zeros((k, d)), np.zeros((k * d, d))
    for first in range(0, len(points), 256):
        block = points[first : first + 256]
        z = (block @ lower.reshape(k * d, d).T).reshape(-1, k, d)
        z -= centres
        share = softmax(heights - 0.5 * np.einsum("pci,pci->pc", z, z), axis=1)
        z *= share[:, :, None]
        shares += share.sum(0)
        pulls += z.sum(0)
        moments += z.reshape(-1, k * d).T @ block
    dl = np.tril(pulls[:, :, None] * means[:, None, :] - moments.reshape(k, d, d))
    dl[:, i, i] = dl[:, i, i] * lower[:, i, i] + shares[:, None]
    return np.concatenate(
        [shares - len(points) * softmax(logits), np.einsum("cij,ci->cj", lower, pulls).ravel(), dl.ravel()]
    )
