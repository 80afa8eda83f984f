"""The ``--dask`` flag."""

from collections.abc import Iterator
from contextlib import contextmanager

from neuroevo.errors import InputError, require_library

CONNECT_SECONDS = 10


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    import joblib

    distributed = require_library("distributed", "distributed")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"--dask {address}: no scheduler answers there ({error})") from error
    with client, joblib.parallel_config(backend="dask"):
        yield
