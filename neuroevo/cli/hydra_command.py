"""Running a function under Hydra, with short messages in place of its tracebacks."""

import errno
import functools
import logging
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from neuroevo.cli.console import MISTAKE, short_errors

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def run_with_hydra(name: str, job: Callable[[DictConfig, Path], None]) -> None:
    """Calls ``job`` with the config that ``conf/<name>.yaml`` and the arguments give, and its run folder."""

    # A launcher may call this in another process.
    @functools.wraps(job)
    def guarded(config: DictConfig) -> None:
        folder = Path(HydraConfig.get().runtime.output_dir)
        _leave_disk_errors_to_the_main_thread()
        with short_errors():
            try:
                job(config, folder)
            except OSError as error:
                if error.errno in NO_ROOM and not error.filename:
                    error.filename = str(folder)
                raise

    # Makes Hydra raise its errors, where it would print a traceback for a folder that it cannot write.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    with short_errors():
        try:
            hydra.main("pkg://neuroevo.conf", name, version_base="1.3")(guarded)()
        except (HydraException, OmegaConfBaseException) as error:
            detail = f"\n{error.__cause__}" if isinstance(error.__cause__, OmegaConfBaseException) else ""
            print(f"error: {error}{detail}", file=sys.stderr)
            raise SystemExit(MISTAKE) from None
        except ValueError as error:
            # How the logging module reports a log file that it cannot open.
            if isinstance(error.__cause__, OSError):
                raise error.__cause__ from None
            raise


def _leave_disk_errors_to_the_main_thread() -> None:
    """The log and TensorBoard's writer would each print a traceback before our one message."""
    logging.raiseExceptions = False

    def report(failure: threading.ExceptHookArgs) -> None:
        if not isinstance(failure.exc_value, OSError):
            threading.__excepthook__(failure)

    threading.excepthook = report
