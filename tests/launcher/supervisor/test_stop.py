"""The order and the time limits of a stop."""
import os
import signal

import pytest

import quotas
from harness import apiserver, arguments, wait_for


def test_quota_is_enforced_through_the_shutdown_delay(cluster):
    server = cluster.run(quotas.NO_SERVICE_ACCOUNTS, arguments(shutdown_delay_duration="5s"),
                         status=True)
    pods = quotas.namespace(cluster, "web", "web")
    quotas.create(cluster, "web", {"pods": "1"})
    server.process.terminate()
    wait_for(lambda: cluster.request("GET", "/readyz")[0] != 200, "the delay to begin")
    assert server.status("/readyz")[0] == 503
    assert [cluster.request("POST", pods, quotas.pod(name))[0] for name in "ab"] == [201, 403]
    assert server.wait() == 0
    assert "davit: warning" not in server.log


@pytest.mark.parametrize("version", ["1.25", "1.34"])
def test_an_open_watch_does_not_hold_up_the_stop(cluster, version):
    # Were it waited for, the stop would take the whole request timeout.
    server = cluster.run(arguments(request_timeout="1h"), words=["--apiserver", apiserver(version)])
    connection = cluster.connect()
    connection.request("GET", "/api/v1/namespaces?watch=true&resourceVersion=0")
    assert b"ADDED" in connection.getresponse().readline()
    server.stop()
    assert "killing" not in server.log


@pytest.mark.usefixtures("stand_in")
def test_a_server_that_exceeds_its_stop_timeout_is_killed_before_etcd_stops(cluster):
    server = cluster.run(arguments(shutdown_delay_duration="1ms", request_timeout="1s",
                                   shutdown_watch_termination_grace_period="1s"))
    server.stop()
    assert server.own_lines[-3:] == [
        "davit: warning: killing kube-apiserver, which did not stop in time",
        "davit: stopping etcd", "davit: stopped"]


@pytest.mark.parametrize("child", ["etcd", "kube-apiserver"])
@pytest.mark.usefixtures("stand_in")
def test_a_child_that_goes_during_the_delay_is_not_waited_for(cluster, child):
    server = cluster.run(arguments(shutdown_delay_duration="1h"))
    server.process.terminate()
    server.wait_for_log("which serves on for 3600 s")
    server.process.send_signal(signal.SIGHUP)
    os.kill(server.pid(child), signal.SIGKILL)
    assert server.wait() == 0
    assert len(server.children) == 2
    server.assert_nothing_is_left()


def test_a_stop_while_etcd_is_awaited_is_clean(cluster):
    server = cluster.start({"etcdConfig": None}).wait_for_log("waiting for etcd")
    server.stop()
    server.assert_nothing_is_left()
