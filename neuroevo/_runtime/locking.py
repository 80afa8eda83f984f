"""Keeping a second process away from a file or a folder. The system lets go however the first one ends."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from neuroevo.errors import InputError

# What a file system without locks answers. 524 is Linux's own ENOTSUPP, which some drivers let out.
NO_LOCKS = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, 524}


@contextmanager
def held(lock_file: Path, refusal: str) -> Iterator[None]:
    lock = FileLock(lock_file, timeout=0)
    try:
        # Some clusters' shared file systems have no locks, and are no reason to refuse the work.
        if _has_locks(lock_file):
            lock.acquire()
    except Timeout:
        raise InputError(refusal) from None
    try:
        yield
    finally:
        lock.release()


def _has_locks(lock_file: Path) -> bool:
    """filelock cannot say. An old one takes most of these answers for another holder, and a new one may
    fall back on a marker file, which a killed job would leave in the way of its own restart.
    """
    if sys.platform == "win32":
        return True
    import fcntl

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(lock_file, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Closing is not enough if another thread has just forked.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
    except OSError as error:
        return error.errno not in NO_LOCKS
    finally:
        os.close(descriptor)
    return True
