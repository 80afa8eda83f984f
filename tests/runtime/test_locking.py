"""File systems with locks, and without."""

import errno
import fcntl
import os
from pathlib import Path

import pytest

from neuroevo import InputError
from neuroevo._runtime.locking import held
from neuroevo.cli.main import main

SAMPLES = Path(__file__).parents[1] / "samples"


def answer_locks_with(monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)


def test_a_lock_refuses_a_second_holder_until_it_is_let_go(tmp_path):
    for _ in range(2):
        with held(tmp_path / "lock", ""), pytest.raises(InputError, match="in use"):
            held(tmp_path / "lock", "in use").__enter__()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524])
def test_without_locks_nothing_is_refused_and_no_marker_is_left(tmp_path, monkeypatch, number):
    answer_locks_with(monkeypatch, number)
    # The outer one stands for a job that was killed, and never let go.
    with held(tmp_path / "lock", ""), held(tmp_path / "lock", ""):
        assert [path.read_bytes() for path in tmp_path.iterdir()] == [b""]


@pytest.mark.slow
def test_a_state_is_saved_where_there_are_no_locks(tmp_path, monkeypatch):
    answer_locks_with(monkeypatch, errno.ENOLCK)
    monkeypatch.chdir(tmp_path)
    inputs = [str(SAMPLES / f"fleet-v2.{suffix}") for suffix in ("safetensors", "csv")]
    monkeypatch.setattr("sys.argv", ["neuroevo", "score", *inputs, "--out", "scores.csv", "--state", "state"])
    main()
    assert (tmp_path / "state").exists()
