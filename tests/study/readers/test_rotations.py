import numpy as np
import pytest

from lib.study import read_on_manifold

# A third of a turn about (1, 1, 1) would hide a wrong order, so this one is about (2, 3, 6) / 7.
ANGLE, AXIS = np.radians(70), np.array([2, 3, 6]) / 7
X, Y, Z, W = QUATERNION = np.append(np.sin(ANGLE / 2) * AXIS, np.cos(ANGLE / 2))
CROSS = np.cross(np.eye(3), AXIS)
R = np.eye(3) + np.sin(ANGLE) * CROSS + (1 - np.cos(ANGLE)) * CROSS @ CROSS  # Rodrigues
BUNGE = np.degrees(
    [np.arctan2(R[0, 2], -R[1, 2]), np.arccos(R[2, 2]), np.arctan2(R[2, 0], R[2, 1])]
)
YAW_PITCH_ROLL = np.degrees(
    [np.arctan2(R[1, 0], R[0, 0]), -np.arcsin(R[2, 0]), np.arctan2(R[2, 1], R[2, 2])]
)


@pytest.mark.parametrize(
    ("header", "row", "rotation"),
    [
        ("qw,qx,qy,qz", [W, X, Y, Z], None),
        ("q_w [],q_x [],q_y [],q_z []", [W, X, Y, Z], None),
        ("Z_rot,W_rot,X_rot,Y_rot", [Z, W, X, Y], None),
        ("q0,q1,q2,q3", [W, X, Y, Z], None),
        ("q0,q1,q2,q3", [X, Y, Z, W], "xyzw"),
        ("", [W, X, Y, Z], "wxyz"),
        ("phi1,Phi,phi2", BUNGE, None),
        ("φ2 (°),Φ (°),φ1 (°)", BUNGE[::-1], None),
        ("a,b,c", BUNGE, "bunge"),
        ("rotvec_x,rotvec_y,rotvec_z", 70 * AXIS, None),
        ("a,b,c", YAW_PITCH_ROLL, "ZYX"),
        ("roll,pitch,yaw", YAW_PITCH_ROLL[::-1], "ZYX"),
        ("a,b,c", 70 * AXIS, "rotvec"),
        ("phi1 (rad),Phi (rad),phi2 (rad)", np.radians(BUNGE), None),
        ("t,x,y,z,qx,qy,qz,qw", [0.5, 7, 8, 9, X, Y, Z, W], None),
        ("pos.x,pos.y,pos.z,rot.w,rot.x,rot.y,rot.z", [7, 8, 9, W, X, Y, Z], None),
        ("X,Y,Euler1,Euler2,Euler3", [7, 8, *BUNGE], "bunge"),
        ("Phase,Bands,Euler1,Euler2,Euler3,MAD", [1, 8, *BUNGE, 0.4], None),
        ("", R.ravel(), None),
        ("r11,r21,r31,r12,r22,r32,r13,r23,r33", R.T.ravel(), None),
    ],
)
def test_every_form_gives_the_same_rotation(saved, header, row, rotation):
    path = saved(f"{header}\n{','.join(map(str, row))}\n")
    space, points = read_on_manifold(path, "so3", rotation=rotation)
    assert space.distance(points.values[0], QUATERNION) < 1e-7


@pytest.mark.parametrize(
    ("row", "manifold", "rotation", "message"),
    [
        ("1,0,0,0,1,0,0,0,-1", "so3", None, "line 1 is not a rotation matrix"),
        ("1,1,0,0", "so3", "wxyz", "line 1 has length 1.41"),
        ("1,0,0,0", "so3", None, "set rotation to wxyz or xyzw"),
        ("q1,q2,q3,q4\n1,0,0,0", "so3", None, "set rotation to wxyz or xyzw"),
        ("9,5,7", "so3", None, "set rotation to bunge"),
        ("Euler1,Euler2,Euler3\n9,5,7", "so3", None, "set rotation to bunge"),
        ("roll,pitch,yaw\n9,5,7", "so3", None, "set rotation to .*ZYX"),
        ("aw,ax,ay,az,bw,bx,by,bz\n1,0,0,0,1,0,0,0", "so3", None, "several rotations"),
        ("9,5,7", "so3", "wxyz", "takes 4 columns"),
        ("9,5,7", "so3", "XXY", "rotation must be"),
        ("9,5,7", "torus", "bunge", "set manifold to so3"),
    ],
)
def test_what_is_no_rotation(saved, row, manifold, rotation, message):
    with pytest.raises(ValueError, match=message):
        read_on_manifold(saved(row), manifold, rotation=rotation)


def test_an_ang_file(saved):
    top = "# TEM_PIXperUM 1.0\n# Phase 1\n# MaterialName  \tTitanium\n# Symmetry  62\n#\n"
    pixel = "  {:.5f}  {:.5f}  {:.5f}  0.0  0.5  812.3  {}  0  1  1.2\n"
    rows = [(*np.radians(BUNGE), 0.8), (*[4 * np.pi] * 3, -1), (0, 0, 0, 0.7)]
    path = saved(top + "".join(pixel.format(*row) for row in rows), "map.ang")
    space, points = read_on_manifold(path, "so3")
    assert space.distance(points.values, [QUATERNION, [0, 0, 0, 1]]).max() < 1e-4
    assert (points.symmetry, points.lines.tolist()) == ("622", [6, 8])


def test_a_ctf_file_with_two_phases(saved):
    lines = [
        "Channel Text File",
        "XCells\t2",
        "Euler angles refer to Sample Coordinate system (CS0)!\tMag\t100\tCoverage\t100",
        "Phases\t2",
        "3.66;3.66;3.66\t90;90;90\tIron fcc\t11\t225",
        "4.9;4.9;5.4\t90;90;120\tQuartz\t7\t152",
        "Phase\tX\tY\tBands\tError\tEuler1\tEuler2\tEuler3\tMAD\tBC\tBS",
        "0\t0\t0\t0\t3\t0\t0\t0\t0\t40\t0",
        "1\t1\t0\t8\t0\t{}\t{}\t{}\t0.4\t120\t0".format(*BUNGE),
        "2\t0\t1\t8\t0\t1\t2\t3\t0.4\t120\t0",
    ]
    path = saved("\r\n".join(lines), "map.ctf")
    with pytest.raises(ValueError, match=r"set phase to 1 \(Iron fcc\), 2 \(Quartz\)"):
        read_on_manifold(path, "so3")
    space, points = read_on_manifold(path, "so3", phase="iron fcc")
    assert space.distance(points.values[0], QUATERNION) < 1e-7
    assert (points.symmetry, points.lines.tolist()) == ("432", [9])
    assert read_on_manifold(path, "so3", phase=2)[1].symmetry == "32"
    assert read_on_manifold(path, "so3", phase=2, symmetry="none")[1].symmetry is None
