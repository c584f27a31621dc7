"""The harness fails a test whose davit has a bug, wherever the bug shows."""
import os
import shutil
import signal
import subprocess
import sys

import pytest

from cluster_commands import succeed
from harness import DAVIT, ROOT, Server, wait_for

FAULTY_DAVIT = DAVIT.parent / "tests/faulty_davit"
REPORTS = {"leak": "LeakSanitizer: detected memory leaks", "overrun": "heap-buffer-overflow",
           "overflow": "signed integer overflow", "abort": "AddressSanitizer: ABRT"}
NO_ETCD = {"etcdConfig": None}


def assert_clean_up_fails(davit, reason):
    with pytest.raises(AssertionError, match=reason):
        davit.clean_up()
    davit.servers.clear()


@pytest.mark.parametrize("fault", REPORTS)
def test_a_report_is_noticed_though_nobody_reads_the_status_or_the_output(davit, fault):
    subprocess.run([FAULTY_DAVIT, "--version"], env={**davit.env, "MAIN_FAULT": fault},
                   capture_output=True)
    assert_clean_up_fails(davit, REPORTS[fault])


def test_a_report_is_noticed_if_the_test_has_its_own_asan_options(davit):
    subprocess.run([FAULTY_DAVIT, "--version"], capture_output=True,
                   env={**davit.env, "MAIN_FAULT": "overrun", "ASAN_OPTIONS": "detect_leaks=0"})
    assert_clean_up_fails(davit, REPORTS["overrun"])


@pytest.mark.parametrize("fault", ["leak", "overflow"])
def test_a_report_is_noticed_if_the_environment_is_rebuilt(davit, fault):
    Server(davit, ["env", "-i", f"MAIN_FAULT={fault}", FAULTY_DAVIT, "--version"]).wait()
    assert_clean_up_fails(davit, REPORTS[fault])


def test_a_server_that_is_left_running_is_checked_for_leaks(cluster, davit):
    with davit.using(FAULTY_DAVIT):
        server = cluster.start(NO_ETCD, env={"MAIN_FAULT": "leak"})
    server.wait_for_log("waiting for etcd")
    assert_clean_up_fails(davit, REPORTS["leak"])
    assert "davit: stopped" in server.log


def test_a_server_that_has_ended_badly_is_noticed(cluster, davit):
    server = cluster.start(NO_ETCD).wait_for_log("waiting for etcd")
    os.kill(server.process.pid, signal.SIGKILL)
    assert_clean_up_fails(davit, "davit ended with status -9")


@pytest.mark.parametrize("fault", ["overrun", "overflow"])
@pytest.mark.usefixtures("stand_in")
def test_a_report_from_a_forked_worker_is_noticed(cluster, davit, fault):
    with davit.using(FAULTY_DAVIT):
        cluster.start(words=["--backup-dir", "backups", "--backup-every", "1s"],
                      env={"FORK_FAULT": fault})
    # On a busy machine each worker outlasts the second, so there is never a moment without one.
    wait_for(lambda: any(REPORTS[fault] in path.read_text()
                         for path in davit.folder.glob("sanitizer.*")), "a worker's report")
    assert_clean_up_fails(davit, REPORTS[fault])


def test_a_test_cluster_is_checked_for_leaks(davit):
    with davit.using(FAULTY_DAVIT):
        succeed(davit, "up", env={"FORK_FAULT": "leak"})
    assert_clean_up_fails(davit, REPORTS["leak"])


@pytest.mark.parametrize("fixture", ["davit", "module_davit"])
def test_pytest_blames_the_test_that_caused_the_report(davit, fixture):
    tests = davit.write(f"""
import subprocess

def test_guilty({fixture}):
    subprocess.run(["{FAULTY_DAVIT}"], env={{**{fixture}.env, "MAIN_FAULT": "leak"}})

def test_innocent({fixture}):
    pass
""", "inner/test_inner.py")
    shutil.copy(ROOT / "tests/conftest.py", tests.parent)
    result = subprocess.run(
        [sys.executable, "-B", "-m", "pytest", tests], cwd=tests.parent,
        env={**davit.env, "PYTHONPATH": str(ROOT / "tests/support")},
        capture_output=True, text=True)
    assert result.returncode == 1 and "2 passed, 1 error" in result.stdout, result.stdout
    assert "ERROR at teardown of test_guilty" in result.stdout
