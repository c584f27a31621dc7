"""The one port on which kube-apiserver calls davit."""
import os
import signal
import socket

import pytest

import quotas
from harness import UNGUARDED, apiserver, script, wait_for
from webhooks import Caller


def is_open(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


def review(namespace):
    return {"request": {"uid": "u", "operation": "CREATE", "namespace": namespace,
                        "resource": {"resource": "pods"}, "object": quotas.pod("forged")}}


@pytest.mark.smoke
def test_it_takes_only_the_apiserver_and_only_valid_reviews(cluster):
    cluster.run(quotas.NO_SERVICE_ACCOUNTS)
    pods = quotas.namespace(cluster, "a", "a")
    quotas.create(cluster, "a", {"pods": "1"})
    caller = Caller(cluster)
    assert caller.user["name"] == f"127.0.0.1:{cluster.port + 1}"
    for stranger in (None, cluster.admin):
        with pytest.raises(OSError):
            caller.call("/usage", review("a"), identity=stranger)
    assert caller.call("/usage", "", length=9 << 20)[0] == 413
    assert caller.call("/usage", "{")[0] == 400
    assert caller.call("/usage", {"request": {**review("a")["request"], "object": 3}})[0] == 400
    assert caller.call("/absent", review("a"))[0] == 400
    cluster.create(pods, quotas.pod("still-room"))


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
        return caller.call("/usage", review("full"))[1]["status"]["code"]

    assert code() == 403
    os.kill(server.pid("kube-apiserver"), signal.SIGSTOP)
    server.process.terminate()
    wait_for(lambda: code() == 429, "the request to try again")
    assert caller.call("/usage", review("default"))[1]["allowed"], "no quota selects it"
    os.kill(server.pid("kube-apiserver"), signal.SIGCONT)
    assert server.wait() == 0 and not is_open(cluster.port + 1)


def test_no_port_is_opened_when_no_hook_needs_one(cluster):
    cluster.run(words=["--skip-hook", quotas.HOOK, *UNGUARDED])
    assert not is_open(cluster.port + 1)
