import pytest
from installing import INSTALL, finish, start


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("builds with spaces")


@pytest.fixture(scope="session")
def two_installs(root):
    """The outcomes of two installs that were started at once."""
    processes = [start(root, *INSTALL, "--cpu-only") for _ in range(2)]
    return [finish(process) for process in processes]


@pytest.fixture
def installed(root, two_installs, monkeypatch):
    assert all(outcome.code == 0 for outcome in two_installs), two_installs
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(root))
