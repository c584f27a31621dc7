"""A hosted control plane loses a replica and an etcd member at once."""
import itertools
import json
import subprocess

import quotas
from harness import BINARIES, nested, quietly, wait_for
from namespaces import Namespace, reach

LIMIT = 30


def test_the_rest_go_on_serving_and_enforcing_quota(cluster, davit, heavy):
    def leads_etcd(number):
        url = f"{urls[number]}/v3/maintenance/status"
        status = json.loads(hub.run("curl", "-fsS", "-d{}", url))
        return status["leader"] == status["header"]["member_id"]

    def leads_quota(number):
        return "davit_quota_holder 1" in hosts[number].run(
            "curl", "-fsS", "http://127.0.0.1:8080/metrics")

    def create(view, name):
        """Retry, as a client would, until there is a verdict."""
        def attempt():
            status = view.request("POST", pods, quotas.pod(name))[0]
            return {201: "admitted", 409: "admitted", 403: "denied"}.get(status)
        return wait_for(quietly(attempt), f"a verdict on {name}")

    hub = Namespace(davit, ["unshare", "--map-root-user", "--net"])
    hosts = [hub.attach(number) for number in (1, 2, 3)]
    hub.run("ip", "address", "add", "10.0.0.1/32", "dev", "lo")
    urls = [f"http://10.0.0.1:{2001 + number}" for number in range(3)]
    peers = [f"http://127.0.0.1:{3001 + number}" for number in range(3)]
    members = [davit.adopt(subprocess.Popen(
        [*hub.enter, BINARIES / "etcd", f"--name=m{number}", f"--listen-client-urls={url}",
         f"--advertise-client-urls={url}", f"--listen-peer-urls={peer}",
         f"--initial-advertise-peer-urls={peer}",
         "--initial-cluster=" + ",".join(f"m{n}={other}" for n, other in enumerate(peers))],
        cwd=davit.folder, stderr=subprocess.DEVNULL))
        for number, (url, peer) in enumerate(zip(urls, peers))]
    servers = []
    for number, host in enumerate(hosts, 1):
        host.run("ip", "route", "add", "10.0.0.1", "via", f"10.0.{number}.1")
        servers.append(cluster.start(
            quotas.NO_SERVICE_ACCOUNTS, {"etcdConfig": None, "etcdClientInfo": None},
            nested("etcdClientInfo.urls", urls), prefix=host.enter,
            words=["--status-address", "127.0.0.1:8080"]))
    views = [reach(cluster, host) for host in hosts]
    for server in servers:
        server.wait_ready()
    pods = quotas.namespace(views[0], "web", "web")
    quotas.create(views[0], "web", {"pods": str(LIMIT)})
    quotas.await_rule(views)
    assert {create(views[n % 3], f"early-{n}") for n in range(9)} == {"admitted"}

    # The worst pair: the replica that counts, and the member that leads.
    (quota_leader,) = filter(leads_quota, range(3))
    (etcd_leader,) = filter(leads_etcd, range(3))
    servers.pop(quota_leader).process.kill()
    members[etcd_leader].kill()
    del views[quota_leader]

    def count():
        return len(views[0].request("GET", pods)[1]["items"])

    for n in range(LIMIT):
        create(views[n % 2], f"late-{n}")
    # A create that failed in the election may have left a charge, which lapses.
    names = (f"last-{n}" for n in itertools.count())
    wait_for(lambda: create(views[0], next(names)) == "denied" and count() >= LIMIT, "the limit")
    assert count() == LIMIT and {create(view, "extra") for view in views} == {"denied"}

    # Room is only made by a new leader.
    assert views[0].request("DELETE", f"{pods}/early-0")[0] == 200
    wait_for(lambda: create(views[1], "refill") == "admitted", "the freed room")
    for server in servers:
        wait_for(lambda: server.snapshot()["ready"], "readiness")
        assert len(server.children) == 1
