"""Random metrics: Gaussian norms, GP posteriors, the GPLVM fit, expected length.

Read the files in this order:

- `gp_metric`: the expected metric of a Gaussian process, whose `posterior` is read from GPy.
- `norms`: the expected norm of a Gaussian vector. `expected_speed` is that norm for a posterior,
  and `expected_geodesics` minimises its integral.
- `decoders`: the expected metrics of an autoencoder and of an ensemble of networks.
- `fisher`: the metric of a decoder that gives a distribution.
- `gplvm`: fitting a Gaussian process to data whose latent points are unknown.
"""

from lib.stochastic.decoders import EnsembleMetric, MeanStdMetric
from lib.stochastic.expected_geodesics import expected_geodesic
from lib.stochastic.fisher import FisherMetric
from lib.stochastic.gp_metric import GPMetric, straying
from lib.stochastic.gplvm.fit import fit_gplvm
from lib.stochastic.gplvm.models import restore_gplvm
from lib.stochastic.norms import expected_norm, norm_gap

__all__ = [
    "EnsembleMetric",
    "FisherMetric",
    "GPMetric",
    "MeanStdMetric",
    "expected_geodesic",
    "expected_norm",
    "fit_gplvm",
    "norm_gap",
    "restore_gplvm",
    "straying",
]
