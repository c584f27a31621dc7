"""Children that die, hang or keep failing."""
import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

import quotas
from harness import STAND_IN, script, wait_for
from storage import start_etcd

SHORT_LIVENESS_TIMEOUT = ["--liveness-timeout", "4s"]


def test_a_child_that_dies_or_hangs_is_replaced_and_quota_holds_after(cluster):
    server = cluster.run(quotas.NO_SERVICE_ACCOUNTS, words=SHORT_LIVENESS_TIMEOUT, status=True)
    pods = quotas.namespace(cluster, "web", "web")
    quotas.create(cluster, "web", {"pods": "1"})
    cluster.create(pods, quotas.pod("first"))
    for child, other in (("kube-apiserver", "etcd"), ("etcd", "kube-apiserver")):
        for count, number in enumerate((signal.SIGKILL, signal.SIGSTOP), 1):
            failed, healthy = server.pid(child), server.pid(other)
            with server.recovering():
                os.kill(failed, number)
            assert server.pid(child) != failed and server.pid(other) == healthy
            assert server.metric("davit_child_restarts_total", child) == count
            status, reply, _ = cluster.request("POST", pods, quotas.pod("second"))
            assert status == 403 and "exceeded quota" in reply["message"]
    assert "warning: etcd was killed by SIGKILL; restarting it in " in server.log
    assert "kube-apiserver has failed /livez?exclude=etcd for 4 s" in server.log
    server.stop()
    server.assert_nothing_is_left()


@pytest.mark.usefixtures("stand_in")
def test_a_crash_loop_ends_with_the_childs_last_error(cluster, davit):
    wrapper = script(davit.folder / "wrapper", f'[ -e broken ] || exec {STAND_IN} "$@"\n'
                                               'echo "Error: out of luck" >&2; exit 3')
    server = cluster.run(words=["--apiserver", wrapper])
    davit.write("", "broken")
    os.kill(server.pid("kube-apiserver"), signal.SIGKILL)
    assert server.failure().endswith("giving up after 5 failures in a row: "
                                     "kube-apiserver exited with status 3: out of luck")
    delays = [float(delay) for delay in re.findall(r"restarting it in (\S+) s", server.log)]
    assert len(delays) == 4 and delays == sorted(set(delays))
    server.assert_nothing_is_left()


@pytest.mark.usefixtures("stand_in")
def test_a_binary_that_has_gone_is_named_and_may_come_back(cluster, davit):
    wrapper = script(davit.folder / "wrapper", f'exec {STAND_IN} "$@"')
    server = cluster.run(words=["--apiserver", wrapper, "--restart", "always"])
    with server.recovering():
        hidden = wrapper.rename(davit.folder / "hidden")
        os.kill(server.pid("kube-apiserver"), signal.SIGKILL)
        server.wait_for_log(f"start {wrapper}: No such file or directory; restarting", 5)
        hidden.rename(wrapper)


@pytest.mark.parametrize("child, number, status", [
    ("kube-apiserver", signal.SIGKILL, 137), ("etcd", signal.SIGABRT, 2)])
@pytest.mark.usefixtures("stand_in")
def test_restart_never_passes_the_status_through(cluster, child, number, status):
    server = cluster.run(env={"DAVIT_RESTART": "never"})
    os.kill(server.pid(child), number)
    assert server.wait() == status
    assert len(server.children) == 2
    server.assert_nothing_is_left()


def test_an_external_etcd_is_waited_for_and_its_outage_restarts_nothing(cluster, davit):
    server = cluster.start({"etcdConfig": None}, words=SHORT_LIVENESS_TIMEOUT, status=True)
    server.wait_for_log(f"waiting for etcd: {cluster.settings['etcdClientInfo']['urls'][0]}")
    assert "kube-apiserver failed: waiting for etcd" in server.status("/readyz")[1]
    assert server.children == []
    start_etcd(cluster)
    etcd, hook = davit.processes[-1], "apiregistration.k8s.io-etcdprefix"
    server.wait_ready()
    wait_for(lambda: server.metric("davit_etcd_up") == 1, "a reading")
    with server.recovering():
        etcd.send_signal(signal.SIGSTOP)
        # Two runs of the hook, of 5 s each, outlast the liveness timeout.
        runs = server.metric("davit_hook_runs_total", hook)
        wait_for(lambda: server.metric("davit_hook_runs_total", hook) >= runs + 2, "the outage")
        wait_for(lambda: "etcd is down" in server.snapshot()["summary"], "the diagnosis")
        assert server.metric("davit_etcd_up") == 0 and "warning: etcd is down: " in server.log
        assert "davit_etcd_size_bytes" not in server.status("/metrics")[1]
        assert f"hook {hook} failed" not in server.log.partition("davit: ready")[2]
        assert server.snapshot()["state"] == "degraded" and server.status("/livez")[0] == 200
        etcd.send_signal(signal.SIGCONT)
    wait_for(lambda: server.metric("davit_etcd_up") == 1, "etcd's return")
    assert server.metric("davit_etcd_size_bytes") > 0
    assert len(server.children) == 1


def test_a_child_inherits_none_of_davits_connections(cluster):
    def sockets(pid):
        found = set()
        for fd in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                found.add(fd.readlink().name)
        table = Path("/proc/net/tcp").read_text().splitlines()[1:]
        return found & {f"socket:[{line.split()[9]}]" for line in table}

    server = cluster.run()
    with server.recovering():
        os.kill(server.pid("etcd"), signal.SIGKILL)
    ours = sockets(server.process.pid)
    assert ours and not ours & sockets(server.pid("etcd"))
