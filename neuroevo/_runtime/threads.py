"""Spreading compiled work over torch's thread count."""

import os
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import copy_context
from threading import Thread
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def thread_count() -> int:
    """Torch's, or what that would be if it were loaded."""
    if "torch" in sys.modules:
        return sys.modules["torch"].get_num_threads()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_threads(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """``work`` must release the GIL. No thread outlives the call, so forking stays safe.

    The caller takes items too. Helpers start more helpers, and only while there are items left.
    """
    threads = min(thread_count(), len(items))
    if threads <= 1:
        return [work(item) for item in items]
    results: dict[int, R] = {}
    failures: dict[int, BaseException] = {}
    _take_part(threads, work, deque(enumerate(items)), results, failures)
    if failures:
        raise failures[min(failures)]
    return [results[index] for index in range(len(items))]


def _take_part(
    threads: int,
    work: Callable[[T], R],
    waiting: deque[tuple[int, T]],
    results: dict[int, R],
    failures: dict[int, BaseException],
) -> None:
    """Not a closure: one that names itself is a cycle, and keeps the work's arrays until a collection."""
    helpers, index = [], -1
    try:
        while threads > 1 and waiting:
            share = _take_part, threads // 2, work, waiting, results, failures
            helper = Thread(target=copy_context().run, args=share)
            helper.start()
            helpers.append(helper)
            threads -= threads // 2
        while taken := _next(waiting):
            index, item = taken
            results[index] = work(item)
    except BaseException as error:
        waiting.clear()
        # An interrupt comes before any item's error.
        failures[index if isinstance(error, Exception) else -2] = error
    for helper in helpers:
        helper.join()


def _next(waiting: deque[T]) -> T | None:
    """Another thread could take the last one between a look and a pop."""
    try:
        return waiting.popleft()
    except IndexError:
        return None
