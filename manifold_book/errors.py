"""Exit statuses, and which errors count as the user's mistake."""

import os
import signal
import sys
import traceback
from collections.abc import Callable

FINE, CLAIM_FAILED, BAD_INPUT, CRASHED, INTERRUPTED = 0, 1, 2, 3, 130

# By name, since that is all a notebook's kernel reports, and `list` must not import the library.
BAD_INPUT_ERRORS = (
    "InputError",
    "UsageError",
    "FileExistsError",
    "FileNotFoundError",
    "IsADirectoryError",
    "NotADirectoryError",
    "PermissionError",
)


class UsageError(ValueError):
    """The command was given something that it cannot use."""


class StepFailed(RuntimeError):
    """A notebook or a renderer broke down. The message holds its own account of why."""


def guarded(command: Callable[[], int]) -> int:
    """Run `command`, and turn its errors into a message and an exit status."""
    # Being terminated unwinds like Ctrl-C, so that the kernel is shut down.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return command()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FINE
    except KeyboardInterrupt:
        message, status = "interrupted", INTERRUPTED
    except StepFailed as error:
        message, status = str(error), CRASHED
    except Exception as error:
        if type(error).__name__ in BAD_INPUT_ERRORS:
            message, status = str(error), BAD_INPUT
        else:
            message, status = f"stopped on an error:\n{traceback.format_exc()}", CRASHED
    print(f"manifold-book: {message}", file=sys.stderr)
    return status
