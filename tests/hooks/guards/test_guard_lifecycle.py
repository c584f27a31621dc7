"""Guards through waivers, reloads, crashes and restarts."""
import contextlib
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import quotas
from guards import attempt, configured, grant, manifest, path_of, restriction, service
from harness import (FORCED_OFF, HOOKS, UNGUARDED, WEBHOOKS, apiserver, arguments, nested, plugins,
                     published_hooks, quietly, wait_for)
from sccs import (DEV, MUTATING, ON, POLICIES, RBAC, REFUSAL, SCCS, VALIDATING,
                  let_everyone_make_pods, namespace, pod, privileged, ranges, scc, verdict)
from sharing import SharedCluster
from webhooks import is_open

NETWORKS = "networkConfig.externalIPNetworkCIDRs"


@pytest.fixture(scope="module")
def shared(module_davit):
    return SharedCluster(module_davit)


@pytest.fixture
def guarded(shared):
    shared.serve(ON)
    let_everyone_make_pods(shared)
    return shared


@contextlib.contextmanager
def streaming(request):
    """Make the request over and over during the block. Gives the list of its answers."""
    def stream():
        while not done.wait(0.01):
            answers.append(request())

    done, answers = threading.Event(), []
    with ThreadPoolExecutor(1) as pool:
        task = pool.submit(stream)
        try:
            wait_for(lambda: answers or task.done(), "the first answer")
            yield answers
        finally:
            done.set()
        task.result()


# This test and the next come first, as they need a cluster in which no guard has ever been on.
@pytest.mark.smoke
def test_a_waiver_leaves_no_trace(shared):
    server = shared.serve(ON, words=UNGUARDED)
    assert verdict(shared, namespace(shared, "waived"), privileged(), None) == "unjudged"
    assert [shared.request("GET", path)[0] for path in (SCCS, MUTATING)] == [404] * 2
    assert "pods" not in str(shared.request("GET", VALIDATING)[1])
    assert not any(ranges(shared).values())
    assert published_hooks(hook["name"] for hook in server.snapshot()["hooks"]) == HOOKS[:-2]
    assert "davit can enforce this" in server.log


@pytest.mark.smoke
def test_a_reload_turns_guards_off_and_on(guarded):
    pods, children = namespace(guarded, "switched"), guarded.server.children
    escalating = pod(context={"allowPrivilegeEscalation": True})
    assert verdict(guarded, pods, escalating) != "restricted"
    off = plugins({"SecurityContextConstraint": FORCED_OFF, "SCCExecRestrictions": FORCED_OFF})
    for overlay, outcome in ((off, "unjudged"), ({}, REFUSAL)):
        assert guarded.reconfigure(overlay) == "applied" and guarded.server.children == children
        assert outcome in verdict(guarded, pods, escalating)


def test_a_reload_changes_a_rule_with_no_restart_and_no_gap(guarded):
    children = guarded.server.children
    namespace(guarded, "shop")
    for each in grant("services", [""], ["services"], ["create"]):
        guarded.create(f"{RBAC}/{each['kind'].lower()}s", each)
    assert guarded.reconfigure(nested(NETWORKS, ["192.0.2.0/24"])) == "applied"
    with streaming(lambda: attempt(guarded, service("203.0.113.1"))) as answers:
        for allowed, refused, more in (("198.51.100", "192.0.2", {}),
                                       ("192.0.2", "198.51.100", configured("ImagePolicy"))):
            assert guarded.reconfigure({**nested(NETWORKS, [f"{allowed}.0/24"]), **more}) \
                == "applied"
            assert attempt(guarded, service(f"{allowed}.1"))["kind"] == "Service"
            assert "not allowed" in attempt(guarded, service(f"{refused}.1"))
    assert guarded.server.children == children
    assert answers and all("externalIP is not allowed" in answer for answer in answers)
    assert guarded.reconfigure(nested(NETWORKS, ["nonsense"])) == "refused"
    assert attempt(guarded, service("192.0.2.1"))["kind"] == "Service"


@contextlib.contextmanager
def no_privileged_pod_gets_through(cluster, name):
    pods = namespace(cluster, name)
    with streaming(quietly(
            lambda: cluster.request("POST", pods, privileged(), headers=DEV)[0])) as statuses:
        yield
        assert REFUSAL in verdict(cluster, pods, privileged())
    assert 201 not in statuses and 403 in statuses
    assert cluster.request("GET", pods)[1]["items"] == []


def test_no_privileged_pod_gets_through_a_crash(guarded):
    with no_privileged_pod_gets_through(guarded, "crash"), guarded.server.recovering():
        os.kill(guarded.server.pid("kube-apiserver"), signal.SIGKILL)


def test_no_privileged_pod_gets_through_a_reload(guarded):
    with no_privileged_pod_gets_through(guarded, "reload"):
        assert guarded.reconfigure(arguments(event_ttl="2h")) == "applied"


def test_no_privileged_pod_gets_through_a_restart_which_remakes_a_bootstrap_binding(shared):
    path = f"{RBAC}/namespaces/kube-system/rolebindings/system:controller:token-cleaner"
    shared.serve_somehow(ON)
    let_everyone_make_pods(shared)
    only_ann = restriction("r", userrestriction={"users": ["ann"]})
    shared.create(path_of(only_ann, "kube-system"), only_ann)
    shared.change("DELETE", path)
    with no_privileged_pod_gets_through(shared, "restart"):
        server = shared.restart(ON, configured("RestrictSubjectBindings")).wait_ready()
    assert shared.request("GET", path)[0] == 200 and len(server.children) == 2


def test_with_nothing_on_no_port_is_opened_and_no_rule_stays(shared):
    """With no port, a rule that stayed would refuse every pod."""
    shared.serve_somehow(ON)
    let_everyone_make_pods(shared)
    pods = namespace(shared, "open")
    assert shared.request("GET", WEBHOOKS)[1]["items"]
    server = shared.serve(ON, words=[*UNGUARDED, "--skip-hook", quotas.HOOK])
    assert not is_open(shared.port + 1)
    for path in (WEBHOOKS, POLICIES):
        assert shared.request("GET", path)[1]["items"] == []
    assert verdict(shared, pods, privileged()) == "unjudged"
    server.stop()


def test_the_oldest_server_judges_the_manifests_and_lets_nothing_through(cluster, davit):
    manifests = davit.write([
        manifest("v1", "Namespace", "a"), scc("mine", priority=50, groups=["system:masters"]),
        {**pod("judged"), "metadata": {"name": "judged", "namespace": "a"}}])
    words = ["--apiserver", apiserver("1.25"), "--manifests", manifests]
    server = cluster.run(ON, davit.write({}, "overlay.yaml"), words=words)
    judged = cluster.request("GET", "/api/v1/namespaces/a/pods/judged")[1]
    assert "openshift.io/scc" in judged["metadata"]["annotations"]
    let_everyone_make_pods(cluster)
    with no_privileged_pod_gets_through(cluster, "crash"), server.recovering():
        os.kill(server.pid("kube-apiserver"), signal.SIGKILL)
    with no_privileged_pod_gets_through(cluster, "reload"):
        davit.write(arguments(event_ttl="2h"), "overlay.yaml")
        assert server.reload()["result"] == "applied"
    with no_privileged_pod_gets_through(cluster, "restart"):
        server.stop()
        cluster.run(ON, words=words)
