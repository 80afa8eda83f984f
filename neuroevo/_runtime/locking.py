"""Keeping a second process away from a file or a folder. The system lets go however the first one ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from neuroevo.errors import InputError


@contextmanager
def held(lock_file: Path, refusal: str) -> Iterator[None]:
    lock = FileLock(lock_file, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(refusal) from None
    except NotImplementedError:
        # Some clusters' shared file systems have no locks, and are no reason to refuse the work.
        pass
    try:
        yield
    finally:
        lock.release()
