"""The error for bad input, which the command tells apart from a fault in the code."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """An argument or a file cannot be used. The message names the cause.

    It is a `ValueError`. The `manifold-book` command reports it in one line and exits with
    status 2. Any other error counts as a fault in the code, and exits with status 3.

    Examples
    --------
    >>> from lib.geometry import InputError, Sphere
    >>> try:
    ...     Sphere(0)
    ... except InputError as error:
    ...     print(error)
    dim must be a whole number, at least 1, got 0
    """


@contextmanager
def checking_input() -> Iterator[None]:
    """Wrap another library's check of the caller's input, so that it raises `InputError`."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


class InvalidMetric(InputError):
    """At some point a metric is not finite, not symmetric, or has a negative direction."""
