"""Guards with replicas whose configs or releases differ."""
import signal
from types import SimpleNamespace

import pytest

import quotas
from harness import UNGUARDED, nested, wait_for
from intruders import close_namespace, intruding
from namespaces import reach, two_hosts
from releases import released_program
from sccs import MUTATING, ON, VALIDATING, namespace, pod, privileged, verdict

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"


@pytest.fixture
def pair(cluster, davit):
    def start(number, *words):
        return cluster.start(ON, {"etcdConfig": None, "etcdClientInfo": None},
                             nested("etcdClientInfo.urls", [f"http://10.0.{number + 1}.1:2379"]),
                             prefix=hosts[number].enter, words=words)

    _, hosts = two_hosts(davit)
    return SimpleNamespace(start=start, views=[reach(cluster, host) for host in hosts])


def versions(view):
    return [view.request("GET", path)[1]["metadata"].get("resourceVersion")
            for path in (MUTATING, VALIDATING)]


def leases(view):
    return {lease["metadata"]["name"]: lease["spec"]["renewTime"] for lease in
            view.request("GET", f"{LEASES}?labelSelector=davit-guards")[1]["items"]}


def await_renewals(view, count):
    """Of a replica that is alive. Each takes two seconds."""
    name = max(now := wait_for(lambda: leases(view), "a Lease"), key=now.get)
    for _ in range(count):
        last = leases(view)[name]
        wait_for(lambda: leases(view)[name] != last, "a renewal")


def test_rules_stay_while_their_server_may_serve_and_go_after_it(pair, request):
    enforcing, waiving = pair.views
    server = pair.start(0).wait_ready()
    pods = namespace(enforcing, "a")
    pair.start(1, *UNGUARDED, "--skip-hook", quotas.HOOK).wait_ready()
    before = versions(waiving)
    with intruding(enforcing, "a"):
        wait_for(lambda: len(leases(waiving)) == 2, "both Leases")
        server.process.send_signal(signal.SIGSTOP)
        request.addfinalizer(server.process.kill)
        # So that only the stalled davit's kube-apiserver keeps the rules there, and not the hour.
        for name in leases(waiving):
            waiving.change("PATCH", f"{LEASES}/{name}", {"spec": {"leaseDurationSeconds": 1}})
        first = leases(waiving)
        wait_for(lambda: leases(waiving) != first, "a renewal")
        await_renewals(waiving, 12)
        assert verdict(waiving, pods, privileged(), None) == "unjudged"
        assert versions(waiving) == before and all(before)
        server.process.send_signal(signal.SIGCONT)
    server.process.kill()
    server.wait()
    for name in leases(waiving):
        waiving.change("PATCH", f"{LEASES}/{name}", {"spec": {"leaseDurationSeconds": 1}})
    wait_for(lambda: versions(waiving) == [None, None], "the rules to go")


def test_a_replica_with_another_webhook_port_refuses_to_start(pair):
    first = pair.views[0]
    pair.start(0, "--webhook-port", 9001).wait_ready()
    pods = namespace(first, "a")
    with intruding(first, "a"), intruding(pair.views[1], "a"):
        newcomer = pair.start(1, "--webhook-port", 9002)
        assert "webhook is on port 9001, not 9002; use --webhook-port 9001" in newcomer.failure()
        assert "davit: ready" not in newcomer.log
        assert verdict(first, pods, pod(), None) == "anyuid"
        pair.start(1, "--webhook-port", 9001).wait_ready()


def test_a_rolling_upgrade_from_0_2_0_lets_nothing_through(pair, davit):
    with davit.using(released_program("0.2.0")):
        servers = [pair.start(number).wait_ready() for number in (0, 1)]
    first, second = pair.views
    pods = namespace(first, "a")
    close_namespace(first, "closed")
    quotas.await_rule(pair.views, "proof")
    with intruding(first, "a"), intruding(first, "closed", pod), \
            intruding(second, "a"), intruding(second, "closed", pod):
        servers[0].stop()
        pair.start(0).wait_ready()
        await_renewals(first, 2)
        before = versions(first)
        await_renewals(first, 9)
        assert versions(first) == before, "the two releases do not fight"
        assert first.request("GET", quotas.OLD_REGISTRATION)[0] == 200
        assert [verdict(view, pods, pod(), None) for view in pair.views] == ["anyuid"] * 2
        servers[1].stop()
        pair.start(1).wait_ready()
    wait_for(lambda: first.request("GET", quotas.OLD_REGISTRATION)[0] == 404, "the old one to go")
