"""The Gaussian process latent variable model. Read the files in this order.

- `likelihood`: what is maximised, exactly or by a sparse bound, and the climb.
- `fit`: the steps of a fit, from the latent points of `starts`.
- `models`: the result, as a GPy model in the data's units.
- `encoding`: latent points for new rows.
"""
