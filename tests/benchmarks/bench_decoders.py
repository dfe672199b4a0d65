"""Geodesics through trained PyTorch decoders, beside StochMan and a plain polygon."""

from dataclasses import replace
from functools import cache

import numpy as np
from sklearn.datasets import load_digits

from lib.geometry import (
    PullbackMetric,
    distance_matrix,
    frechet_mean,
    geodesic,
    geodesics_between,
    length,
)
from tests.benchmarks.harness import Row, measure


@cache
def autoencoder(kind):
    """The decoder and the codes of an autoencoder of the digits, with 8 latent dimensions."""
    import torch
    from torch import nn

    torch.set_default_dtype(torch.float32)
    torch.manual_seed(0)
    targets = digits = torch.tensor(load_digits().data / 16, dtype=torch.float32)
    encoder = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 8))
    if kind == "dense":
        layers = [nn.Linear(8, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 64)]
    else:
        layers = [nn.Linear(8, 256), nn.Unflatten(1, (16, 4, 4))]
        for channels in (16, 16), (16, 8), (8, 1):
            layers += [nn.ReLU(), nn.ConvTranspose2d(*channels, 4, stride=2, padding=1)]
        targets = nn.functional.interpolate(digits.view(-1, 1, 8, 8), size=32, mode="bilinear")
    decoder = nn.Sequential(*layers, nn.Sigmoid())
    optimiser = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], 3e-3)
    for _ in range(1000 if kind == "dense" else 400):
        rows = torch.randint(len(digits), (64,))
        optimiser.zero_grad()
        nn.functional.mse_loss(decoder(encoder(digits[rows])), targets[rows]).backward()
        optimiser.step()
    return decoder.requires_grad_(False), encoder(digits).detach().numpy()


def plain_polygon(decoder, ends):
    """The polygon of 64 sides whose image has least energy, by L-BFGS."""
    import torch

    straight = torch.tensor(np.linspace(*ends, 65), dtype=torch.float32)
    inner = straight[1:-1].clone().requires_grad_()
    optimiser = torch.optim.LBFGS([inner], max_iter=200, line_search_fn="strong_wolfe")

    def energy():
        optimiser.zero_grad()
        loss = (
            64 * (decoder(torch.cat([straight[:1], inner, straight[-1:]])).diff(dim=0) ** 2).sum()
        )
        loss.backward()
        return loss

    optimiser.step(energy)
    corners = np.vstack([ends[0], inner.detach().numpy(), ends[1]])
    return lambda t: np.column_stack([np.interp(64 * t, np.arange(65), x) for x in corners.T])


def stochman_spline(decoder, ends):
    import stochman
    import torch

    class Embedded(stochman.manifold.EmbeddedManifold):
        def embed(self, z, jacobian=False):
            return decoder(z.flatten(end_dim=-2)).reshape(*z.shape[:-1], -1)

    curve, _ = Embedded().connecting_geodesic(*torch.tensor(ends))
    return lambda t: curve(torch.tensor(t, dtype=torch.float32)).detach().numpy()


def beside_the_peers(kind, n_compared):
    decoder, codes = autoencoder(kind)
    pairs = codes[:200].reshape(100, 2, 8)
    peers = {"StochMan 0.3": stochman_spline, "a polygon in PyTorch": plain_polygon}
    stochman_spline(decoder, pairs[0])  # the first call loads the optimiser
    timings = {
        name: measure(lambda f=solve: [f(decoder, ends) for ends in pairs[:n_compared]], repeats=1)
        for name, solve in peers.items()
    }
    faster = min(timings, key=lambda name: timings[name].seconds)
    theirs = replace(timings[faster], seconds=timings[faster].seconds * 100 / n_compared)

    metric = PullbackMetric(decoder, points=codes)
    singly = measure(lambda: [geodesic(metric, *ends) for ends in pairs[:n_compared]], repeats=1)
    ours = measure(lambda: geodesics_between(metric, pairs[:, 0], pairs[:, 1]), repeats=1)
    shortest = np.min([[length(metric, c) for c in t.result] for t in timings.values()], axis=0)
    excess = [length(metric, curve) for curve in ours.result[:n_compared]] / shortest - 1
    lead = timings[faster].seconds / singly.seconds
    return Row(
        job=f"100 geodesics through a {kind} decoder, d = 8",
        target="3× faster, as fast for one pair, at most 0.5% longer, under 2 GB",
        met=theirs.seconds >= 3 * ours.seconds
        and lead >= 1
        and excess.max() <= 0.005
        and ours.megabytes < 2000,
        ours=ours,
        accuracy=f"lengths differ from the shorter peer's by {excess.min():+.2%} to "
        f"{excess.max():+.2%}; one pair at a time is {lead:.1f}× as fast as the peer",
        peer=faster,
        theirs=theirs,
    )


def bench_dense_decoder():
    """A ReLU decoder of the 8 × 8 digits, with layers 8, 128, 128, 64. StochMan's
    `connecting_geodesic` and a polygon of 64 sides under L-BFGS each solve the first 10 pairs, one
    at a time. The peer's time is ten times that of the faster."""
    return beside_the_peers("dense", 10)


def bench_convolutional_decoder():
    """The same for three transposed convolutions, to digits of 32 × 32 pixels. The peers solve the
    first 3 pairs."""
    return beside_the_peers("convolutional", 3)


def bench_decoder_matrix():
    """All pairs of 100 codes by the graph method, which includes solving 60 of them in full. The
    Fréchet mean is timed apart."""
    decoder, codes = autoencoder("dense")
    metric = PullbackMetric(decoder, points=codes)
    ours = measure(lambda: distance_matrix(metric, codes[:100], method="graph"), repeats=1)
    mean = measure(lambda: frechet_mean(metric, codes[:20]), repeats=1)
    return Row(
        job="Graph distances of 100 codes through the dense decoder",
        target="under 30 s and 2 GB, and a Fréchet mean that converges",
        met=ours.seconds < 30 and ours.megabytes < 2000 and mean.result.converged,
        ours=ours,
        accuracy=f"95% within {ours.result.error:.1%} of full geodesics; the Fréchet mean of "
        f"20 codes takes {mean.seconds:.1f} s",
    )
