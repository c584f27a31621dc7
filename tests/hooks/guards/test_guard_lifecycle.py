"""Guards through restarts, reloads, waivers and replicas whose configs differ."""
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import quotas
from harness import (FORCED_OFF, HOOKS, UNGUARDED, WEBHOOKS, apiserver, arguments, nested, plugins,
                     quietly, wait_for)
from namespaces import reach, two_hosts
from sccs import (DEV, HOOK, MUTATING, ON, REFUSAL, SCCS, VALIDATING, let_everyone_make_pods,
                  namespace, pod, privileged, ranges, scc, verdict)

APISERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"


@pytest.mark.parametrize("version", ["1.25", "1.34"])
def test_no_privileged_pod_gets_through_a_crash_a_reload_or_a_restart(cluster, davit, version):
    def stream():
        while not done.wait(0.005):
            statuses.append(quietly(
                lambda: cluster.request("POST", pods, privileged(), headers=DEV)[0])())

    def await_refusal():
        assert REFUSAL in verdict(cluster, pods, privileged())

    start = [ON, davit.write({}, "overlay.yaml")]
    words = ["--apiserver", apiserver(version)]
    server = cluster.run(*start, words=words)
    let_everyone_make_pods(cluster)
    pods = namespace(cluster, "a")
    done, statuses = threading.Event(), []
    with ThreadPoolExecutor(1) as pool:
        task = pool.submit(stream)
        try:
            with server.recovering():
                os.kill(server.pid("kube-apiserver"), signal.SIGKILL)
            await_refusal()
            davit.write(arguments(event_ttl="2h"), "overlay.yaml")
            assert server.reload()["result"] == "applied"
            await_refusal()
            server.stop()
            cluster.run(*start, words=words)
            await_refusal()
        finally:
            done.set()
        task.result()
    assert 201 not in statuses and 403 in statuses
    assert cluster.request("GET", pods)[1]["items"] == []


@pytest.mark.smoke
def test_a_waiver_leaves_no_trace_and_a_reload_turns_guards_on_and_off(cluster, davit):
    server = cluster.run(ON, words=UNGUARDED)
    pods = namespace(cluster, "a")
    assert verdict(cluster, pods, privileged(), None) == "unjudged"
    assert [cluster.request("GET", path)[0] for path in (SCCS, MUTATING, VALIDATING)] == [404] * 3
    assert not any(ranges(cluster).values())
    assert [hook["name"] for hook in server.snapshot()["hooks"]] == HOOKS[:-2]
    assert "davit can enforce this" in server.log
    server.stop()

    manifests = davit.write([scc("mine", priority=50, groups=["system:masters"]), {
        **pod("judged"), "metadata": {"name": "judged", "namespace": "a"}}], "manifests.yaml")
    server = cluster.run(quotas.NO_SERVICE_ACCOUNTS, davit.write(ON, "overlay.yaml"),
                         words=["--manifests", manifests])
    judged = cluster.request("GET", f"{pods}/judged")[1]
    assert "openshift.io/scc" in judged["metadata"]["annotations"]
    let_everyone_make_pods(cluster)
    assert verdict(cluster, pods, pod(context={"allowPrivilegeEscalation": True})) != "restricted"

    off = plugins({"SecurityContextConstraint": FORCED_OFF, "SCCExecRestrictions": FORCED_OFF})
    for overlay, outcome in ((off, "unjudged"), ({}, REFUSAL)):
        davit.write(overlay, "overlay.yaml")
        assert server.reload()["result"] == "applied" and len(server.children) == 2
        assert outcome in verdict(cluster, pods, pod(context={"allowPrivilegeEscalation": True}))
    server.stop()

    # With nothing on, there is no port, and so a rule that stayed would refuse every pod.
    cluster.run(ON, words=[*UNGUARDED, "--skip-hook", quotas.HOOK])
    assert cluster.request("GET", WEBHOOKS)[1]["items"] == []
    assert verdict(cluster, pods, privileged()) == "unjudged"


def test_an_apiservice_that_hides_the_crd_is_named_and_stops_only_pods(cluster):
    server = cluster.run(words=UNGUARDED)
    pods = namespace(cluster, "a")
    name = "v1.security.openshift.io"
    cluster.create(APISERVICES, {"metadata": {"name": name}, "spec": {
        "group": "security.openshift.io", "version": "v1", "groupPriorityMinimum": 1,
        "versionPriority": 1, "service": {"namespace": "absent", "name": "absent"}}})
    server.stop()

    server = cluster.start(ON, status=True)
    server.wait_for_log(f"hook {HOOK} failed").wait_for_log(f"APIService {name}")
    status, text, _ = server.status("/readyz?verbose")
    assert status >= 500 and f"APIService {name}: sends requests for SCCs" in text
    assert "cache is not synchronized" in verdict(cluster, pods, pod(), None)
    assert verdict(cluster, "/api/v1/namespaces/default/pods", pod(), None) == "unjudged"
    cluster.change("DELETE", f"{APISERVICES}/{name}")
    server.wait_ready()
    assert verdict(cluster, pods, pod(), None) == "anyuid"


def test_replicas_whose_configs_differ_do_not_fight(cluster, davit, heavy):
    def start(number, words):
        return cluster.start(ON, {"etcdConfig": None, "etcdClientInfo": None},
                             nested("etcdClientInfo.urls", [f"http://10.0.{number}.1:2379"]),
                             prefix=hosts[number - 1].enter, words=words).wait_ready()

    def versions():
        return [waiving.request("GET", path)[1]["metadata"].get("resourceVersion")
                for path in (MUTATING, VALIDATING)]

    def renewal():
        leases = waiving.request("GET", "/apis/coordination.k8s.io/v1/leases?labelSelector="
                                 "davit-guards")[1]["items"]
        return min(lease["spec"]["renewTime"] for lease in leases)

    _, hosts = two_hosts(davit)
    enforcing, waiving = (reach(cluster, host) for host in hosts)
    server = start(1, [])
    let_everyone_make_pods(enforcing)
    pods = namespace(enforcing, "a")
    start(2, UNGUARDED)
    before = versions()
    # For longer than a silent replica is waited for.
    for _ in range(10):
        assert REFUSAL in verdict(enforcing, pods, privileged())
        assert verdict(waiving, pods, privileged()) == "unjudged"
        last = renewal()
        wait_for(lambda: renewal() != last, "a renewal")
    assert versions() == before and all(before)
    server.process.kill()
    wait_for(lambda: versions() == [None, None], "the rules to go")
