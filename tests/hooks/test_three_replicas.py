"""A hosted control plane loses a replica and an etcd member at once."""
import itertools
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import quotas
from harness import BINARIES, apiserver, nested, quietly, wait_for
from namespaces import Namespace, reach
from sccs import GROUPS, LEVEL, UIDS, ranges

LIMIT = 30
NAMESPACES = 100


def create(view, path, body):
    """Retry, as a client would, until there is a verdict."""
    def attempt():
        status = view.request("POST", path, body)[0]
        return {201: "admitted", 409: "admitted", 403: "denied"}.get(status)
    return wait_for(quietly(attempt), f"a verdict on {body['metadata']['name']}")


class ControlPlane:
    """Three davits, each on a host of its own, and an etcd of three members."""

    def __init__(self, cluster, davit, version):
        self.hub = Namespace(davit, ["unshare", "--map-root-user", "--net"])
        self.hosts = [self.hub.attach(number) for number in (1, 2, 3)]
        self.hub.run("ip", "address", "add", "10.0.0.1/32", "dev", "lo")
        self.urls = [f"http://10.0.0.1:{2001 + number}" for number in range(3)]
        peers = [f"http://127.0.0.1:{3001 + number}" for number in range(3)]
        self.members = [davit.adopt(subprocess.Popen(
            [*self.hub.enter, BINARIES / "etcd", f"--name=m{number}", f"--listen-client-urls={url}",
             f"--advertise-client-urls={url}", f"--listen-peer-urls={peer}",
             f"--initial-advertise-peer-urls={peer}",
             "--initial-cluster=" + ",".join(f"m{n}={other}" for n, other in enumerate(peers))],
            cwd=davit.folder, env=davit.env, stderr=subprocess.DEVNULL))
            for number, (url, peer) in enumerate(zip(self.urls, peers))]
        self.servers = []
        for number, host in enumerate(self.hosts, 1):
            host.run("ip", "route", "add", "10.0.0.1", "via", f"10.0.{number}.1")
            self.servers.append(cluster.start(
                quotas.NO_SERVICE_ACCOUNTS, {"etcdConfig": None, "etcdClientInfo": None},
                nested("etcdClientInfo.urls", self.urls), prefix=host.enter,
                words=["--status-address", "127.0.0.1:8080", "--apiserver", apiserver(version)]))
        self.views = [reach(cluster, host) for host in self.hosts]
        for server in self.servers:
            server.wait_ready()

    def leads_etcd(self, number):
        url = f"{self.urls[number]}/v3/maintenance/status"
        status = json.loads(self.hub.run("curl", "-fsS", "-d{}", url))
        return status["leader"] == status["header"]["member_id"]

    def leads_quota(self, number):
        return "davit_quota_holder 1" in self.hosts[number].run(
            "curl", "-fsS", "http://127.0.0.1:8080/metrics")


@pytest.mark.parametrize("version", ["1.25", "1.34"])
def test_the_rest_enforce_quota_and_give_no_block_twice(cluster, davit, heavy, version):
    def create_pod(view, name):
        return create(view, pods, quotas.pod(name))

    def create_namespace(number):
        if number == NAMESPACES // 2:
            lost.process.kill()
            plane.members[etcd_leader].kill()
        return create(views[number % 2], "/api/v1/namespaces", {"metadata": {"name": f"n{number}"}})

    def count():
        return len(views[0].request("GET", pods)[1]["items"])

    plane = ControlPlane(cluster, davit, version)
    servers, views = plane.servers, plane.views
    pods = quotas.namespace(views[0], "web", "web")
    quotas.create(views[0], "web", {"pods": str(LIMIT)})
    quotas.await_rule(views)
    assert {create_pod(views[n % 3], f"early-{n}") for n in range(9)} == {"admitted"}

    # The worst pair: the replica that counts, and the member that leads. They go while all three
    # replicas are giving out blocks.
    (quota_leader,) = filter(plane.leads_quota, range(3))
    (etcd_leader,) = filter(plane.leads_etcd, range(3))
    lost = servers.pop(quota_leader)
    del views[quota_leader]
    before = len(ranges(views[0]))
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(create_namespace, range(NAMESPACES))) == {"admitted"}

    for n in range(LIMIT):
        create_pod(views[n % 2], f"late-{n}")
    # A create that failed in the election may have left a charge, which lapses.
    names = (f"last-{n}" for n in itertools.count())
    wait_for(lambda: create_pod(views[0], next(names)) == "denied" and count() >= LIMIT,
             "the limit")
    assert count() == LIMIT and {create_pod(view, "extra") for view in views} == {"denied"}

    # Room is only made by a new leader.
    assert views[0].request("DELETE", f"{pods}/early-0")[0] == 200
    wait_for(lambda: create_pod(views[1], "refill") == "admitted", "the freed room")

    wait_for(lambda: all(ranges(views[0]).values()), "every allocation")
    given = ranges(views[0]).values()
    assert [len({each[key] for each in given}) for key in (UIDS, GROUPS, LEVEL)] == [
        before + NAMESPACES] * 3
    for server in servers:
        wait_for(lambda: server.snapshot()["ready"], "readiness")
        assert len(server.children) == 1
