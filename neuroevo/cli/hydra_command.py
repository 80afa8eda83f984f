"""Running a function under Hydra, with short messages in place of its tracebacks."""

import argparse
import errno
import functools
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from neuroevo._runtime.locking import held
from neuroevo.cli.comparison import compare_jobs
from neuroevo.cli.console import MISTAKE, short_errors

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class JobFailed(Exception):
    """Its cause has been told already."""


class Hooks(Callback):
    """conf/common.yaml names this."""

    sweep_folder: Path | None = None

    def on_run_start(self, config: DictConfig, **_: Any) -> None:
        """Before Hydra replaces the record of a run that is still going."""
        with suppress(OSError, OmegaConfBaseException):
            folder = Path(str(config.hydra.run.dir))
            if folder.is_dir():
                with short_errors(), _held(folder):
                    pass

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        Hooks.sweep_folder = Path(str(config.hydra.sweep.dir))


def run_with_hydra(name: str, job: Callable[[DictConfig, Path], None]) -> None:
    """Calls ``job`` with the config that ``conf/<name>.yaml`` and the arguments give, and its run folder."""

    # A launcher may call this in another process.
    @functools.wraps(job)
    def guarded(config: DictConfig) -> None:
        folder = Path(HydraConfig.get().runtime.output_dir)
        _leave_disk_errors_to_the_main_thread()
        try:
            with short_errors(), _held(folder), _naming_a_full_disk(folder):
                job(config, folder)
        except SystemExit as stop:
            # A launcher lets the other jobs of a sweep go on after an exception, but not after an exit.
            if stop.code == MISTAKE and HydraConfig.get().mode == RunMode.MULTIRUN:
                raise JobFailed(str(folder)) from None
            raise

    Hooks.sweep_folder = None
    # Makes Hydra raise its errors, where it would print a traceback for a folder that it cannot write.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    with short_errors():
        try:
            with _lazy_help_allowed():
                hydra.main("pkg://neuroevo.conf", name, version_base="1.3")(guarded)()
        except JobFailed:
            raise SystemExit(MISTAKE) from None
        except (HydraException, OmegaConfBaseException) as error:
            detail = f"\n{error.__cause__}" if isinstance(error.__cause__, OmegaConfBaseException) else ""
            print(f"error: {error}{detail}", file=sys.stderr)
            raise SystemExit(MISTAKE) from None
        except ValueError as error:
            # How the logging module reports a log file that it cannot open.
            if isinstance(error.__cause__, OSError):
                raise error.__cause__ from None
            raise
        finally:
            if Hooks.sweep_folder:
                compare_jobs(Hooks.sweep_folder)


@contextmanager
def _lazy_help_allowed() -> Iterator[None]:
    """Hydra 1.3 gives argparse an object as one flag's help, and Python 3.14 wants text."""
    add = argparse.ArgumentParser.add_argument

    def add_with_text(self: argparse.ArgumentParser, *names: str, **options: Any) -> argparse.Action:
        if not isinstance(options.get("help"), str | None):
            options["help"] = "Install or uninstall shell completion, as in -sc install=bash"
        return add(self, *names, **options)

    with ExitStack() as stack:
        if sys.version_info >= (3, 14):
            stack.enter_context(mock.patch.object(argparse.ArgumentParser, "add_argument", add_with_text))
        yield


def _held(folder: Path) -> AbstractContextManager[None]:
    return held(folder / ".hydra.lock", f"{folder} is in use by another run: give each its own hydra.run.dir")


@contextmanager
def _naming_a_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM and not error.filename:
            error.filename = str(folder)
        raise


def _leave_disk_errors_to_the_main_thread() -> None:
    """The log and TensorBoard's writer would each print a traceback before our one message."""
    logging.raiseExceptions = False

    def report(failure: threading.ExceptHookArgs) -> None:
        if not isinstance(failure.exc_value, OSError):
            threading.__excepthook__(failure)

    threading.excepthook = report
