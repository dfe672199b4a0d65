"""Random metrics: Gaussian norms, GP posteriors, the GPLVM fit, expected length.

Read the files in this order:

- `gp_metric`: the expected metric of a Gaussian process, whose `posterior` is read from GPy.
- `norms`: the expected norm of a Gaussian vector. `expected_speed` is that norm for a posterior,
  and `expected_geodesics` minimises its integral.
- `decoders`: the expected metrics of an autoencoder and of an ensemble of networks.
- `fisher`: the metric of a decoder that gives a distribution.
- `gplvm`: fitting a Gaussian process to data whose latent points are unknown.

The public names are listed in `__init__.pyi`. Each is loaded when first used, and so is GPy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
