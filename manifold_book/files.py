"""Writing files so that an interruption leaves the old content or the new, never half."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lib.geometry import InputError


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
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(contents[path])
        for path, new in moves.items():
            new.parent.mkdir(exist_ok=True)
            path.rename(new)
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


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
