"""Metrics whose geometry is known in closed form."""

import numpy as np

from lib.geometry import Metric, Sphere


def conformal(factor, **options):
    return Metric(lambda z: factor(z)[:, None, None] ** 2 * np.eye(z.shape[1]), **options)


def onto_sphere(z):
    squares = np.sum(z**2, axis=-1, keepdims=True)
    return np.concatenate([2 * z, squares - 1], axis=-1) / (1 + squares)


def sphere_distance(a, b):
    return Sphere(np.shape(a)[-1]).distance(onto_sphere(np.array(a)), onto_sphere(np.array(b)))


def disc_distance(a, b):
    return 2 * np.arcsinh(np.linalg.norm(a - b) / np.sqrt((1 - a @ a) * (1 - b @ b)))


def circle(angles):
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def moat(cost, **options):
    """Costs 1 on the unit circle, and `cost` away from it."""
    return conformal(
        lambda z: cost - (cost - 1) * np.exp(-((np.sum(z**2, axis=1) - 1) ** 2) / 0.1), **options
    )


SPHERE = conformal(lambda z: 2 / (1 + np.sum(z**2, axis=1)))
DISC = conformal(lambda z: 2 / (1 - np.sum(z**2, axis=1)))
HALF_PLANE = conformal(lambda z: 1 / np.sqrt(z[:, 1]) ** 2)  # not finite below its edge
FLAT = conformal(lambda z: np.ones(len(z)))


def network_weights(d, dtype="f4"):
    """The matrices and biases of layers d, 64, 64, 50."""
    rng, sizes = np.random.default_rng(0), [(d, 64), (64, 64), (64, 50)]
    layers = [(rng.normal(0, np.sqrt(2 / n), (n, m)), rng.normal(0, 0.5, m)) for n, m in sizes]
    return [(matrix.astype(dtype), bias.astype(dtype)) for matrix, bias in layers]


def random_network(unit, d, dtype="f4"):
    *hidden, (last, last_bias) = network_weights(d, dtype)

    def f(z):
        x = z.astype(dtype)
        for matrix, bias in hidden:
            x = x @ matrix + bias
            x = np.maximum(x, 0) if unit == "relu" else np.tanh(x)
        return x @ last + last_bias

    return f
