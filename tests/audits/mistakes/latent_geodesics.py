import numpy as np

from lib.geometry.geodesics.first_guesses import straight_route
from tests.audits.mistakes import replaces


@replaces("GPMetric.__init__")
def variance_weight_ignored(right, metric, model, **options):
    right(metric, model, outputs=options.get("outputs"))
    metric.variance_weight = options.get("variance_weight", 1.0)


@replaces("Mesh.gradient")
def geodesic_equation_without_the_half(right, mesh, covectors):
    by_z, by_v = np.split(covectors, 2, axis=1)
    is_a_fit = not by_v.any()  # a spline is fitted to a guess by the same sum
    return right(mesh, covectors if is_a_fit else np.hstack([2 * by_z, by_v]))


@replaces("first_guesses")
def only_the_straight_line_is_tried(right, metric, graphs, ends, widths):
    return [straight_route(metric, ends)]


@replaces("hamiltons_equations")
def hamiltons_equations_without_the_half(right, *arguments):
    velocity, force = right(*arguments)
    return velocity, 2 * force
