"""Writing files so that an interruption leaves the old content or the new, never half."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lib.geometry import InputError

_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG  # on the disk, in a quota, or in one file


def write_together(
    contents: dict[Path, bytes],
    *,
    inputs: Sequence[Path] = (),
    moves: dict[Path, Path] | None = None,
) -> None:
    """Replace several files, but only once all of them are safely on disk, and none is an input.

    An unchanged file keeps its date, so that nothing is rebuilt for it. `moves` gives new names
    to files that are in the way.
    """
    moves = moves or {}
    for path in contents:
        if path.is_dir():
            raise InputError(f"cannot write {path}: a folder has that name")
        if is_among(path, inputs):
            raise InputError(f"the results would overwrite the input {path}: use another folder")
    changed = [path for path in contents if path in moves or not _holds(path, contents[path])]
    drafts = {path: path.with_name(f".{path.name}.partial") for path in changed}
    with ExitStack() as cleanup:
        for new in moves.values():
            cleanup.enter_context(writing_to(new.parent))
        for path, draft in drafts.items():
            cleanup.enter_context(writing_to(path.parent))
            cleanup.callback(draft.unlink, missing_ok=True)
            draft.write_bytes(contents[path])
        for path, new in moves.items():
            path.rename(new)
        for path, draft in drafts.items():
            draft.replace(path)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Make `folder`. If the block fails, leave no empty folder, and explain a full disk."""
    new = [path for path in [folder, *folder.parents] if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException as error:
        for path in new:
            with suppress(OSError):
                path.rmdir()
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            raise InputError(
                f"the disk is full: there is no room in {folder} ({error.strerror}). Nothing was "
                "changed"
            ) from None
        raise


@contextmanager
def one_at_a_time(folder: Path) -> Iterator[None]:
    """Wait for any other run that is writing to `folder`, where the system can lock one."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def is_among(path: Path, files: Sequence[Path]) -> bool:
    """Whether `path` is one of `files`, under any name."""
    return path.exists() and any(os.path.isfile(file) and path.samefile(file) for file in files)


def _holds(path: Path, content: bytes) -> bool:
    return path.exists() and path.read_bytes() == content
