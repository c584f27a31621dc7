#!/usr/bin/python3
"""Compare pod creates under SCCs with exempt ones, time `davit admit`, and measure davit's memory.

    DAVIT_UNDER_TEST=build/release/davit tests/bench/scc.py [BENCHMARK...]

The benchmarks are latency, refusals, huge, others, admit and memory.
"""
import contextlib
import re
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import guards  # noqa: E402
import harness  # noqa: E402
import sccs  # noqa: E402
from huge_pods import HUGE  # noqa: E402
from load import post_all  # noqa: E402

REPEATS = 9
CREATES = 200
SCCS_ALONE = ["--without", ",".join(guards.CONFIGS)]
POD = {**sccs.pod(serviceAccountName="default"), "metadata": {"generateName": "p-"}}


@contextlib.contextmanager
def running(*configs):
    with harness.scratch_davit() as davit:
        cluster = davit.init()
        cluster.server = cluster.run(sccs.ON, *configs, words=[] if configs else SCCS_ALONE,
                                     status=True)
        sccs.let_everyone_make_pods(cluster)
        yield cluster


def compare(places, pod=POD):
    """Return the median milliseconds of a create at each pair of a cluster and a path."""
    seconds = {place: [] for place in places}
    for _ in range(REPEATS):
        for cluster, path in places:
            seconds[cluster, path] += post_all(cluster, [(path, pod)] * CREATES, 1, sccs.DEV)[0]
    return [1000 * statistics.median(seconds[place]) for place in places]


def latency():
    with running() as cluster:
        paths = [sccs.namespace(cluster, "exempt", {"openshift.io/run-level": "1"}),
                 sccs.namespace(cluster, "guarded")]
        for count in (13, 130):
            # The worst case: each fits, and comes before the one that the user may use.
            for number in range(13, count):
                cluster.create(sccs.SCCS, sccs.scc(f"s{number}", priority=20))
            exempt, guarded = compare([(cluster, path) for path in paths])
            print(f"{count} SCCs: exempt {exempt:.2f} ms, guarded {guarded:.2f} ms, "
                  f"ratio {guarded / exempt:.2f}")


def resident_mb(cluster, field):
    status = Path(f"/proc/{cluster.server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024


def processor_ms(cluster):
    return int(Path(f"/proc/{cluster.server.process.pid}/schedstat").read_text().split()[0]) / 1e6


def refusals():
    refused = {**sccs.pod(context={"privileged": True}, serviceAccountName="default"),
               "metadata": POD["metadata"]}
    with running() as cluster:
        path = sccs.namespace(cluster, "guarded")
        for present, count in ((13, 13), (13, 130), (130, 1300)):
            for number in range(present, count):
                cluster.create(sccs.SCCS, sccs.scc(f"s{number}"))
            seconds = {201: [], 403: []}
            for _ in range(REPEATS):
                for status, pod in ((201, POD), (403, refused)):
                    seconds[status] += post_all(cluster, [(path, pod)] * CREATES, 1, sccs.DEV,
                                                status)[0]
            admitted, refusal = (1000 * statistics.median(each) for each in seconds.values())
            fresh = sccs.namespace(cluster, f"fresh-{count}")
            before = processor_ms(cluster)
            post_all(cluster, [(fresh, refused)], 1, sccs.DEV, 403)
            first = processor_ms(cluster) - before
            slowest = max(post_all(cluster, [(path, refused)] * 200, 200, sccs.DEV, 403)[0])
            print(f"{count} SCCs: admitted {admitted:.2f} ms, refused {refusal:.2f} ms, ratio "
                  f"{refusal / admitted:.2f}; a first refusal uses {first:.1f} ms of davit's; the "
                  f"slowest of 200 at once takes {slowest:.2f} s")


def huge():
    """A stall is the processor time that davit uses while one request for /livez waits."""
    def stall_during(*requests):
        slowest = 0
        with ThreadPoolExecutor(len(requests)) as pool:
            tasks = [pool.submit(cluster.request, "POST", f"{path}?dryRun=All", body,
                                 headers=sccs.DEV) for body in requests]
            while not all(task.done() for task in tasks):
                start = processor_ms(cluster)
                cluster.server.status("/livez")
                slowest = max(slowest, processor_ms(cluster) - start)
                time.sleep(0.002)
        return slowest, sorted({task.result()[0] for task in tasks})

    with running({}) as cluster:
        path = sccs.namespace(cluster, "guarded")
        for name, make in HUGE.items():
            print("{}: the loop works for at most {:.0f} ms on end; {}".format(
                name, *stall_during(make())))
        for count in (10, 50):
            print("{} pods of 1 MB at once: {:.0f} ms; {}".format(
                count, *stall_during(*[HUGE["groups"]()] * count)))
        time.sleep(2)
        print(f"at most {resident_mb(cluster, 'VmHWM'):.0f} MB resident, and "
              f"{resident_mb(cluster, 'VmRSS'):.0f} MB afterwards")


def count_calls(cluster):
    """As kube-apiserver counts them."""
    metrics = cluster.request("GET", "/metrics")[1]
    return sum(map(int, re.findall(r"^apiserver_admission_webhook_request_total\S* (\d+)$",
                                   metrics, re.M)))


def others():
    selector = harness.nested("projectConfig.defaultNodeSelector", "tier=app")
    scope = harness.arguments(authorization_mode="Scope,RBAC,Node")
    sized = guards.container_pod(resources={"limits": {"memory": "1Gi"}}, restartPolicy="Never")
    with running() as alone, running(*guards.ALL, selector, scope) as every:
        places = [(cluster, sccs.namespace(cluster, "guarded")) for cluster in (alone, every)]
        for name, pod in (("a plain pod", POD), ("a pod that four guards change",
                                                 {**POD, "spec": sized["spec"]})):
            few, many = compare(places, pod)
            print(f"{name}: SCCs alone {few:.2f} ms, every guard {many:.2f} ms, "
                  f"ratio {many / few:.2f}")
        for plural, body in (("pods", POD), ("configmaps", {"metadata": POD["metadata"]})):
            before = count_calls(every)
            post_all(every, [(f"/api/v1/namespaces/guarded/{plural}", body)] * CREATES, 1)
            print(f"{CREATES} {plural}: {count_calls(every) - before} webhook calls")


def admit():
    def timed(status, *words):
        start = time.perf_counter()
        assert davit(*words).returncode == status
        return time.perf_counter() - start

    with harness.scratch_davit() as davit:
        path = davit.write(yaml.safe_dump_all({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": f"w{number}"},
            "spec": {"template": sccs.privileged() if number % 2 else sccs.pod()}}
            for number in range(1000)))
        pairs = [(timed(1, "admit", "-f", path), timed(0, "exec", "--", "true")) for _ in range(5)]
    judging, starting = map(statistics.median, zip(*pairs))
    print(f"1,000 workloads, half refused: {judging:.2f} s; a test cluster: {starting:.2f} s; "
          f"ratio {judging / starting:.2f}")


def memory():
    with running() as cluster:
        names = [f"n{number}" for number in range(5000)]
        bodies = [{"metadata": {"name": name}} for name in names]
        post_all(cluster, [("/api/v1/namespaces", body) for body in bodies], 8)
        harness.wait_for(lambda: all(sccs.ranges(cluster).values()), "the allocation", 300)
        post_all(cluster, [(f"/api/v1/namespaces/{name}/pods", POD) for name in names], 8, sccs.DEV)
        peak = resident_mb(cluster, "VmHWM")
        print(f"5,000 namespaces, and a pod in each: at most {peak:.1f} MB resident")


for benchmark in (latency, refusals, huge, others, admit, memory):
    if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
        benchmark()
