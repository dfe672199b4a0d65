import numpy as np
from scipy.spatial.transform import Rotation

from tests.audits.mistakes import replaces


@replaces("SO3.log")
def rotation_about_the_axes_of_the_room(right, self, x, y):
    turn = Rotation.from_quat(np.reshape(x, (-1, 4))).as_matrix().reshape(*np.shape(x)[:-1], 3, 3)
    return np.einsum("...ij,...j->...i", turn, right(self, x, y))


@replaces("Torus.log")
def angles_that_do_not_wrap(right, self, x, y):
    return self.check_points(y) - self.check_points(x)


@replaces("Hyperbolic.volume_density")
def hyperbolic_volume_with_one_direction_too_many(right, self, r):
    return right(type(self)(self.dim + 1), r)
