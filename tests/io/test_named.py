import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from b2m_torch.errors import InputError
from b2m_torch.io.named_sets import NAMED_SETS
from b2m_torch.items.datasets import read_dataset

FILES = {
    "enron.arff": b"@relation r\n@attribute f real\n@attribute a {0,1}\n@data\n2.5,1\n",
    "enron.xml": b'<labels><label name="a"/></labels>',
}


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder from which a local mirror serves a tiny stand-in for Enron."""
    folder = tmp_path / "mirror" / "enron"
    folder.mkdir(parents=True)
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    monkeypatch.setitem(NAMED_SETS, "enron", {name: hashlib.sha256(data).hexdigest() for name, data in FILES.items()})
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("B2M_DATA_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("B2M_DATA_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield folder
        server.shutdown()


def test_a_set_is_downloaded_once(served):
    data = read_dataset("Enron")
    assert (data.name, data.x.tolist(), data.label_names) == ("enron", [[2.5]], ["a"])
    (served / "enron.arff").unlink()
    assert read_dataset("enron").x.tolist() == [[2.5]]


def test_a_wrong_checksum_is_refused_and_not_cached(served, tmp_path):
    (served / "enron.arff").write_text("altered")
    with pytest.raises(InputError, match="checksum is wrong"):
        read_dataset("enron")
    assert not (tmp_path / "cache" / "enron.arff").exists()


def test_a_failed_download_says_what_to_do(served):
    (served / "enron.xml").unlink()
    with pytest.raises(InputError, match=r"enron\.xml.*answered 404.*B2M_DATA_URL"):
        read_dataset("enron")


def test_a_file_wins_over_a_name(served, write):
    write("enron", "0 0:7\n")
    assert read_dataset("enron").x.toarray().tolist() == [[7]]
