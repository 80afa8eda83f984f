"""Work that is spread over threads."""

import threading

import pytest

from neuroevo._runtime import threads
from neuroevo._runtime.threads import map_in_threads

THREADS = 5


@pytest.fixture(autouse=True)
def several_threads(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: THREADS)


def test_all_threads_work_at_once_and_none_outlives_the_call():
    meeting, workers, before = threading.Barrier(THREADS, timeout=60), set(), threading.active_count()

    def work(item):
        meeting.wait()
        workers.add(threading.get_ident())
        return map_in_threads(abs, [-item] * 3)

    assert map_in_threads(work, range(3 * THREADS)) == [[item] * 3 for item in range(3 * THREADS)]
    assert (len(workers), threading.active_count()) == (THREADS, before)


def test_the_first_items_error_is_raised():
    meeting = threading.Barrier(THREADS, timeout=60)

    def work(item):
        meeting.wait()
        if item >= 2:
            raise ValueError(f"item {item}")

    with pytest.raises(ValueError, match="item 2"):
        map_in_threads(work, range(THREADS))
