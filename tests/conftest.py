import fcntl
import os
import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "plans")

import schedule  # noqa: E402
from harness import Davit  # noqa: E402 (its asserts are rewritten only if it is imported later)

# A shell starts a background job with SIGINT ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Linux may share the CPU equally between sessions, and each test cluster is one. So that a few of
# those cannot starve every other test's servers, each worker is a session too.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.setsid()

# Every program inherits this. Go's runtime naps for 20 microseconds at a time, and those wake-ups
# are a tenth of the CPU time of a boot.
Path("/proc/self/timerslack_ns").write_text("4000000")

in_use = []


def pytest_addoption(parser):
    parser.addoption("--match", default="", metavar="TEXT",
                     help="run only the tests that have this text in their path or their name")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(config, items):
    text = config.getoption("match")
    config.hook.pytest_deselected(items=[item for item in items if text not in item.nodeid])
    items[:] = [item for item in items if text in item.nodeid]
    if getattr(config.option, "loadgroup", False):
        schedule.arrange(items)


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """All workers share it."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def cache(run_folder):
    (run_folder / "cache").mkdir(exist_ok=True)
    return run_folder / "cache"


@pytest.fixture(autouse=True)
def no_sanitizer_report():
    """A report from a shared server fails the test that caused it."""
    yield
    for program in in_use:
        program.assert_no_sanitizer_report()


def davit_with_clean_up(folder, cache, session):
    failures = session.testsfailed
    program = Davit(folder, cache)
    # With these, a boot takes about a third less CPU time. The benchmarks do without them.
    program.env.update(GOMAXPROCS="1", GOGC="400")
    in_use.append(program)
    yield program
    in_use.remove(program)
    program.clean_up()
    # After a failure the logs are evidence.
    if session.testsfailed == failures:
        program.remove_etcd_logs()


@pytest.fixture
def davit(tmp_path, cache, request):
    yield from davit_with_clean_up(tmp_path, cache, request.session)


@pytest.fixture
def stand_in(davit):
    """For a test of process handling, whose kind of case also has a test on the real server."""
    davit.use_stand_in()


@pytest.fixture
def cluster(davit):
    return davit.init()


@pytest.fixture(scope="module")
def module_davit(tmp_path_factory, cache, request):
    """For tests that share one server."""
    yield from davit_with_clean_up(tmp_path_factory.mktemp("shared"), cache, request.session)


@pytest.fixture
def heavy(run_folder):
    """Tests that run many servers, or have deadlines that are not ours, take turns."""
    with open(run_folder / "heavy", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
