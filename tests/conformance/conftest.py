"""The suite's one option, and its closing counts."""

import pytest

COUNTS = pytest.StashKey[list[str]]()


def pytest_addoption(parser):
    parser.addoption(
        "--update-failures", action="store_true", help="rewrite failures.txt from this run"
    )


@pytest.fixture
def announce(pytestconfig):
    """Prints a line at the end of the run, whether or not the tests pass."""
    return pytestconfig.stash.setdefault(COUNTS, []).append


def pytest_terminal_summary(terminalreporter, config):
    for line in config.stash.get(COUNTS, []):
        terminalreporter.write_line(line, bold=True)
