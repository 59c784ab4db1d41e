import pytest


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes, unchanged, to a file of the given name."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
