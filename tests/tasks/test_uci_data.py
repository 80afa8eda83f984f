"""Reading, splitting and downloading the UCI sets."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from neuroevo.errors import InputError
from neuroevo.tasks import uci
from neuroevo.tasks.uci import Labelled, Source, load_uci
from neuroevo.tasks.uci_scenarios import difficult_classes, split

PUBLISHED = {
    "magic": (10, [12332, 6688]),
    "spambase": (57, [2788, 1813]),
    "skin": (3, [50859, 194198]),
    "faults": (27, [158, 190, 391, 72, 55, 402, 673]),
    "segmentation": (18, [330] * 7),
    "page_blocks": (10, [4913, 329, 28, 88, 115]),
    "landsat": (36, [1533, 703, 1358, 626, 707, 1508]),
    "waveform": (21, [1657, 1647, 1696]),
}
CONTENT = b"1 2 a\n3 4 b\n5 6 a\n"


@pytest.mark.parametrize("name", uci.SOURCES)
def test_each_set_has_its_published_counts_and_checksums(name, real_data):
    data, (features, counts) = load_uci(name), PUBLISHED[name]
    assert data.rows.shape == (sum(counts), features)
    assert np.bincount(data.classes).tolist() == [0, *counts]
    assert (data.rows.std(axis=0) > 0).all()
    for remote, sha256 in uci.SOURCES[name].files.items():
        path = real_data / "uci" / remote.split("/")[-1].removesuffix(".Z")
        assert hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest() == sha256


def test_a_split_trains_on_normal_rows_only_and_tests_on_all_others():
    data = Labelled(np.arange(150.0)[:, None], np.repeat([1, 2, 3], 50))
    train, test, novel = split(data, [1, 3], seed=0)
    assert len(train) == 80
    assert sorted([*train[:, 0], *test[:, 0]]) == list(range(150))
    assert sorted(test[novel, 0]) == list(range(50, 100))
    assert not np.array_equal(split(data, [1, 3], seed=1).train, train)
    capped = split(data, [1, 3], seed=0, max_rows=10)
    assert (len(capped.train), len(capped.test), capped.novel.sum()) == (10, 20, 10)


def test_the_difficult_split_parts_classes_that_are_confused():
    classes = np.repeat([1, 2, 3, 4], [80, 60, 60, 60])
    along_a_line = np.array([0, 0, 2, 1, 3])[classes] + np.random.default_rng(0).normal(0, 0.4, len(classes))
    assert difficult_classes(Labelled(along_a_line[:, None], classes)) == (1, 2)


def compressed(content):
    """Unix compress form for a short text: the header, then each byte as a 9-bit code."""
    codes = sum(byte << 9 * index for index, byte in enumerate(content))
    return b"\x1f\x9d\x90" + codes.to_bytes((9 * len(content) + 7) // 8, "little")


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        fault = self.server.fault
        body = CONTENT.replace(b"1", b"7") if fault == "wrong checksum" else CONTENT
        body = compressed(body) if self.path.endswith(".Z") else body
        self.send_response(404 if fault == "missing" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:12] if fault == "cut off" else body)


@pytest.fixture(params=["toy.data", "toy.data.Z"])
def publisher(request, tmp_path, monkeypatch):
    """A local server for the data set "toy", and an empty data folder."""
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.fault = None
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        source = Source({f"toy/{request.param}": hashlib.sha256(CONTENT).hexdigest()}, 2, ("a", "b"))
        monkeypatch.setitem(uci.SOURCES, "toy", source)
        monkeypatch.setattr(uci, "ARCHIVE", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NEUROEVO_DATA", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()
        thread.join()


def test_a_download_is_read_and_kept(publisher):
    assert load_uci("toy").classes.tolist() == [1, 2, 1]
    publisher.fault = "missing"
    assert load_uci("toy").rows.tolist() == [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize("fault", ["cut off", "wrong checksum", "missing"])
def test_a_failed_download_leaves_no_file_and_names_url_and_folder(publisher, fault, tmp_path):
    publisher.fault = fault
    with pytest.raises(InputError) as error:
        load_uci("toy")
    assert f"{uci.ARCHIVE}/toy/toy.data" in str(error.value) and str(tmp_path) in str(error.value)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
    publisher.fault = None
    assert len(load_uci("toy").rows) == 3


@pytest.mark.parametrize("text", ["1 2 3 1\n1 2\n", "1 2 3 9\n", "1 2 3 1 1\n", "1 nan 3 1\n"])
def test_a_foreign_file_in_the_data_folder_is_named(text, tmp_path, monkeypatch):
    monkeypatch.setenv("NEUROEVO_DATA", str(tmp_path))
    (tmp_path / "uci").mkdir()
    (tmp_path / "uci" / "Skin_NonSkin.txt").write_text(text)
    with pytest.raises(InputError, match=r"Skin_NonSkin\.txt is not the publisher's file"):
        load_uci("skin")
