"""The one port on which kube-apiserver calls davit."""
import contextlib
import os
import resource
import signal
import socket
from base64 import b64decode, b64encode
from pathlib import Path

import pytest

import certificates
import quotas
from harness import UNGUARDED, apiserver, script, wait_for
from sharing import SharedCluster
from webhooks import SECRET, Caller, is_open


def review(namespace):
    return {"request": {"uid": "u", "operation": "CREATE", "namespace": namespace,
                        "userInfo": {"username": "dev"}, "resource": {"resource": "pods"},
                        "object": quotas.pod("forged")}}


@pytest.fixture(scope="module")
def shared(module_davit):
    return SharedCluster(module_davit)


@pytest.fixture
def served(shared):
    shared.serve(quotas.NO_SERVICE_ACCOUNTS)
    return shared


@pytest.mark.smoke
def test_it_takes_only_the_apiserver_and_only_valid_reviews(served):
    pods = quotas.namespace(served, "a", "a")
    quotas.create(served, "a", {"pods": "1"})
    caller = Caller(served)
    assert caller.user["name"] == f"127.0.0.1:{served.port + 1}"
    for stranger in (None, served.admin):
        with pytest.raises(OSError):
            caller.call("/validate", review("a"), identity=stranger)
    assert caller.call("/validate", "", length=9 << 20)[0] == 413
    assert caller.call("/validate", "{")[0] == 400
    assert caller.call("/validate", {"request": {**review("a")["request"], "object": 3}})[0] == 400
    assert caller.call("/absent", review("a"))[0] == 400
    served.create(pods, quotas.pod("still-room"))


def test_a_certificate_that_is_not_valid_yet_is_replaced(served):
    """The server cannot remake the binding until it trusts davit."""
    early = certificates.issue(served, "early", days=(2, 365)).read_bytes()
    served.change("DELETE", SECRET)
    served.create(SECRET.rpartition("/")[0], {
        "metadata": {"name": "davit-cluster-quota"}, "immutable": True,
        "stringData": {"version": "1", "certificate": early.decode(), "key": early.decode()}})
    served.change("DELETE", "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/"
                  "rolebindings/system:controller:token-cleaner")
    server = served.restart(quotas.NO_SERVICE_ACCOUNTS).wait_ready()
    assert b64decode(served.request("GET", SECRET)[1]["data"]["certificate"]) != early
    assert len(server.children) == 2


@pytest.mark.parametrize("hard_limit", [1024, 4096])
def test_idle_connections_cost_the_server_nothing(cluster, hard_limit):
    server = cluster.run(quotas.NO_SERVICE_ACCOUNTS, env={"DAVIT_LIVENESS_TIMEOUT": "4s"},
                         prefix=["prlimit", f"--nofile=1024:{hard_limit}"])
    limits = Path(f"/proc/{server.process.pid}/limits").read_text().split("Max open files")[1]
    assert limits.split()[0] == str(hard_limit)
    pods = quotas.namespace(cluster, "a", "a")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(("127.0.0.1", cluster.port + 1), 60))
                for _ in range(1100)]
        cluster.create(pods, quotas.pod("meanwhile"))
        assert [each.recv(1) for each in idle] == [b""] * len(idle), "davit closes each"
    assert len(server.children) == 2 and server.snapshot()["ready"]


def test_a_server_is_not_blamed_while_davit_has_no_descriptor(cluster, stand_in):
    server = cluster.run(env={"DAVIT_LIVENESS_TIMEOUT": "1s"})
    usual = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    with server.recovering():
        # The server's stall costs davit its connection, and it can then make no other.
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
        os.kill(server.pid("kube-apiserver"), signal.SIGSTOP)
        server.wait_for_log("kube-apiserver is not ready")
        with pytest.raises(AssertionError):
            wait_for(lambda: "has failed" in server.log, "a verdict that must not come", 4)
        os.kill(server.pid("kube-apiserver"), signal.SIGCONT)
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, usual)
    assert len(server.children) == 2


def test_a_secret_of_another_version_is_refused(served):
    secret = served.request("GET", SECRET)[1]
    served.change("DELETE", SECRET)
    served.create(SECRET.rpartition("/")[0], {
        "metadata": {"name": "davit-cluster-quota"},
        "data": {**secret["data"], "version": b64encode(b"2").decode()}})
    served.restart().wait_for_log("its Secret is not of version 1").stop()


def test_it_is_bound_before_the_server_starts_and_refuses_until_the_server_has_gone(cluster, davit):
    wrapper = script(davit.folder / "wrapper", 'case "$*" in *--etcd-servers=https*) '
                     f'until [ -e go ]; do sleep 0.05; done;; esac; exec {apiserver("1.34")} "$@"')
    server = cluster.start(words=["--apiserver", wrapper, *UNGUARDED])
    server.wait_for_log("started kube-apiserver")
    assert is_open(cluster.port + 1)
    davit.write("", "go")
    server.wait_ready()

    caller = Caller(cluster)
    quotas.namespace(cluster, "full", "full")
    quotas.create(cluster, "full", {"pods": "0"})

    def code():
        return caller.call("/validate", review("full"))[1]["status"]["code"]

    assert code() == 403
    os.kill(server.pid("kube-apiserver"), signal.SIGSTOP)
    server.process.terminate()
    wait_for(lambda: code() == 429, "the request to try again")
    assert caller.call("/validate", review("default"))[1]["allowed"], "no quota selects it"
    os.kill(server.pid("kube-apiserver"), signal.SIGCONT)
    assert server.wait() == 0 and not is_open(cluster.port + 1)
