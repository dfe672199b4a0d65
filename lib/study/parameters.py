"""Checking a notebook's parameters, before any time is spent on them."""

import math

from lib.geometry import InputError


def check_range(name: str, value: float, least: float, most: float = math.inf) -> None:
    """Raise `InputError`, naming the parameter, unless `least` ≤ `value` ≤ `most`.

    Examples
    --------
    >>> from lib.study import check_range
    >>> check_range("n_maps", 3, 20)
    Traceback (most recent call last):
    lib.geometry.errors.InputError: n_maps must be at least 20, got 3
    """
    if not least <= value <= most:
        wanted = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{name} must be {wanted}, got {value}")
