from dataclasses import replace

from tests.audits.mistakes import replaces


@replaces("laplacian_eigenvalues")
def eigenvalues_divided_by_2t(right, walk_eigenvalues, t):
    return right(walk_eigenvalues, 2 * t)


@replaces("Walk._weights")
def density_only_half_removed(right, self, *arguments):
    return right(replace(self, alpha=self.alpha / 2), *arguments)


@replaces("local_spectrum")
def local_volumes_ignored(right, graph, count, alpha, **options):
    return right(graph, count, alpha / 2, **options)
