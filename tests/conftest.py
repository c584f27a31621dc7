import fcntl
import os
import signal

import pytest

pytest.register_assert_rewrite("harness", "plans")

from harness import Davit  # noqa: E402 (its asserts are rewritten only if it is imported later)

# A shell starts a background job with SIGINT ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--match", default="", metavar="TEXT",
                     help="run only the tests that have this text in their path or their name")


def pytest_collection_modifyitems(config, items):
    text = config.getoption("match")
    config.hook.pytest_deselected(items=[item for item in items if text not in item.nodeid])
    items[:] = [item for item in items if text in item.nodeid]


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


def davit_with_clean_up(folder, cache, session):
    failures = session.testsfailed
    program = Davit(folder, cache)
    yield program
    program.clean_up()
    # After a failure the logs are evidence.
    if session.testsfailed == failures:
        program.remove_etcd_logs()


@pytest.fixture
def davit(tmp_path, cache, request):
    yield from davit_with_clean_up(tmp_path, cache, request.session)


@pytest.fixture
def cluster(davit):
    return davit.init()


@pytest.fixture(scope="module")
def module_davit(tmp_path_factory, cache, request):
    """For tests that share one server."""
    yield from davit_with_clean_up(tmp_path_factory.mktemp("shared"), cache, request.session)


@pytest.fixture
def heavy(tmp_path_factory):
    """Tests that run many servers, or have deadlines that are not ours, take turns."""
    own = tmp_path_factory.getbasetemp()
    with open((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "heavy", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
