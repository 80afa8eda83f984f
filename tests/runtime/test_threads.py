"""Work that is spread over threads."""

import gc
import threading

import numpy as np
import pytest
import torch

from neuroevo import Search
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


def test_a_generation_leaves_no_arrays_for_the_garbage_collector():
    """The commands collect rarely, so memory in cycles would pile up."""
    search, x = Search(2, population=2000), torch.ones(100, 2)

    def generation():
        search.tell(search.ask()(x)[0].sum(1))

    generation()
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        generation()
        gc.collect()
        held = [own for own in gc.get_referents(*gc.garbage) if isinstance(own, np.ndarray | torch.Tensor)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert not held
