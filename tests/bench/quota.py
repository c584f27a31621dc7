#!/usr/bin/python3
"""Compare creates under a cluster quota and a native ResourceQuota, and measure davit's memory.

    DAVIT_UNDER_TEST=build/release/davit tests/bench/quota.py [latency] [memory] [applied]
"""
import contextlib
import re
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import harness  # noqa: E402
import quotas  # noqa: E402
from load import post_all  # noqa: E402

REPEATS = 5
CLIENTS = 16
# Upstream's plugins list these in a namespace that has none. From the watch cache, such a list
# waits up to 100 ms for etcd's progress report, which would hide what is compared.
UNCACHED = harness.arguments(watch_cache_sizes="limitranges#0,resourcequotas#0")
POD = {**quotas.pod("", quotas.container(cpu="10m")), "metadata": {"generateName": "p-"}}


@contextlib.contextmanager
def running():
    with harness.scratch_davit() as davit:
        cluster = davit.init()
        cluster.server = cluster.run(quotas.NO_SERVICE_ACCOUNTS, UNCACHED, status=True,
                                     words=harness.UNGUARDED)
        yield cluster


def make_namespaces(cluster, team, numbers):
    names = [f"{team}-{number}" for number in numbers]
    bodies = [{"metadata": {"name": name, "labels": {"team": team}}} for name in names]
    post_all(cluster, [("/api/v1/namespaces", body) for body in bodies], CLIENTS)
    return names


def pods(namespaces, count):
    return [(f"/api/v1/namespaces/{namespaces[n % len(namespaces)]}/pods", POD)
            for n in range(count)]


def latency(size):
    """A native quota never calls davit here: the cluster quota is removed while it is measured."""
    hard = {"pods": "1M", "requests.cpu": "1M"}
    with running() as cluster:
        namespaces = {team: make_namespaces(cluster, team, range(size))
                      for team in ("native", "cluster")}
        for namespace in namespaces["native"]:
            path = f"/api/v1/namespaces/{namespace}/resourcequotas"
            cluster.create(path, {"metadata": {"name": "q"}, "spec": {"hard": hard}})
            cluster.change("PATCH", f"{path}/q/status",
                           {"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}})
        quotas.create(cluster, "cluster", hard)
        results = {team: ([], []) for team in namespaces}
        for _ in range(REPEATS):
            for team, (medians, rates) in results.items():
                if team == "cluster":
                    quotas.create(cluster, "cluster", hard)
                else:
                    cluster.change("DELETE", f"{quotas.QUOTAS}/cluster")
                    harness.wait_for(lambda: not quotas.limited(cluster), "the rules to go")
                latencies = post_all(cluster, pods(namespaces[team], 100), 1)[0]
                medians.append(statistics.median(latencies))
                rates.append(400 / post_all(cluster, pods(namespaces[team], 400), CLIENTS)[1])
        (native_s, native_rate), (own_s, own_rate) = (
            map(statistics.median, results[team]) for team in namespaces)
        print(f"{size} namespaces: median {own_s * 1000:.1f} ms against {native_s * 1000:.1f} ms "
              f"({own_s / native_s:.2f}); {own_rate:.0f}/s against {native_rate:.0f}/s "
              f"({own_rate / native_rate:.2f})", flush=True)

        before = quotas.decisions(cluster.server)
        post_all(cluster, [(f"/api/v1/namespaces/{namespaces['cluster'][0]}/configmaps",
                            {"metadata": {"generateName": "c-"}})] * 100, 1)
        print(f"  100 ConfigMaps: {quotas.decisions(cluster.server) - before} webhook calls")


def memory():
    """The quota is made last, so that the peak includes listing every pod."""
    with running() as cluster:
        def peak_mb():
            status = Path(f"/proc/{cluster.server.process.pid}/status").read_text()
            return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1000

        print(f"idle: {peak_mb():.0f} MB")
        for first, last in ((0, 200), (200, 2000)):
            namespaces = make_namespaces(cluster, "big", range(first, last))
            post_all(cluster, pods(namespaces, 10 * len(namespaces)), CLIENTS)
            used = quotas.create(cluster, "big", {"pods": "1M", "requests.cpu": "1M"})["total"]
            print(f"{last} namespaces, {used['used']['pods']} pods: {peak_mb():.0f} MB", flush=True)
            cluster.change("DELETE", f"{quotas.QUOTAS}/big")
            harness.wait_for(lambda: not quotas.limited(cluster), "the rules to go")


def applied(size=3000):
    """One namespace keeps changing, so the total in every other copy is always out of date."""
    def writes():
        return sum(map(int, re.findall(
            r'^apiserver_request_total.*"appliedcluster.*verb="(?:POST|PUT)".* (\d+)$',
            cluster.request("GET", "/metrics")[1], re.M)))

    def share(name):
        copy = cluster.request("GET", f"/apis/quota.openshift.io/v1/namespaces/{name}/"
                               "appliedclusterresourcequotas/wide")[1]
        return copy["kind"] != "Status" and copy["status"]["namespaces"][0]["status"]["used"]

    with running() as cluster:
        names = make_namespaces(cluster, "wide", range(size))
        quotas.create(cluster, "wide", {"pods": "1M"})
        began, before, delays = time.monotonic(), writes(), []
        for name in names[::-100]:
            start = time.monotonic()
            post_all(cluster, pods([name], 1), 1)
            harness.wait_for(lambda: share(name) == {"pods": "1"}, "the copy", max_pause=0.02)
            delays.append(time.monotonic() - start)
        print(f"{size} namespaces: a copy is fresh after {statistics.median(delays):.2f} s, "
              f"at most {max(delays):.2f} s; "
              f"{(writes() - before) / (time.monotonic() - began):.1f} writes a second in all")


if __name__ == "__main__":
    parts = sys.argv[1:] or ["latency", "memory", "applied"]
    if "latency" in parts:
        latency(8)
        latency(500)
    if "memory" in parts:
        memory()
    if "applied" in parts:
        applied()
