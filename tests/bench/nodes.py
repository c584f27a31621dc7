#!/usr/bin/python3
"""Measure simulated nodes: ten workloads, the whole line with Helm, and 1,000 pods on ten nodes.

    DAVIT_UNDER_TEST=build/release/davit tests/bench/nodes.py
"""
import contextlib
import json
import re
import ssl
import statistics
import sys
import time
from base64 import b64decode
from pathlib import Path
from urllib.request import Request, urlopen

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from cluster_commands import kubectl, succeed  # noqa: E402
from harness import scratch_davit  # noqa: E402
from sccs import pod, workload  # noqa: E402

REPEATS = 5
KINDS = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Deployment"]
WORKLOADS = [workload(KINDS[number % 5], f"w{number}", pod()["spec"]) for number in range(10)]
PODS = 8 + 2 * 3


def timed(*words):
    began = time.monotonic()
    succeed(davit, "exec", "--openshift", "--", *words)
    return time.monotonic() - began


@contextlib.contextmanager
def cluster(*words):
    succeed(davit, "up", "--openshift", *words)
    yield
    succeed(davit, "down")


def watch(objects, pods):
    """The seconds from the objects' creation until all pods are bound, and until all are ready."""
    config = json.loads(kubectl(davit, "config", "view", "--raw", "-o", "json"))
    server, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    tls = ssl.create_default_context(
        cadata=b64decode(server["certificate-authority-data"]).decode())
    tls.load_cert_chain(davit.write(b64decode(user["client-certificate-data"])
                                    + b64decode(user["client-key-data"])))
    pods_url = f"{server['server']}/api/v1/pods?watch=1"
    events = urlopen(pods_url, context=tls)
    began, bound, ready = time.monotonic(), {}, {}
    for each in objects:
        url = f"{server['server']}/apis/apps/v1/namespaces/default/{each['kind'].lower()}s"
        urlopen(Request(url, json.dumps(each).encode(), {"Content-Type": "application/json"}),
                context=tls).close()
    while len(ready) < pods:
        line = events.readline()
        if not line:  # the server drops a watcher that falls behind
            events = urlopen(pods_url, context=tls)
            continue
        seen = json.loads(line)["object"]
        name = seen["metadata"]["name"]
        if "nodeName" in seen["spec"]:
            bound.setdefault(name, time.monotonic() - began)
        if any(each["type"] == "Ready" and each["status"] == "True"
               for each in seen["status"].get("conditions", [])):
            ready.setdefault(name, time.monotonic() - began)
    events.close()
    return max(bound.values()), max(ready.values())


def ten_workloads():
    with cluster():
        return watch(WORKLOADS, PODS)[1]


with scratch_davit() as davit:
    davit.write({"apiVersion": "v2", "name": "c", "version": "1.0.0"}, "c/Chart.yaml")
    davit.write("\n---\n".join(map(json.dumps, WORKLOADS)), "c/templates/all.yaml")
    timed("true")
    rounds = [(timed("true"), ten_workloads(), timed("helm", "install", "c", "./c", "--wait"))
              for _ in range(REPEATS)]
    medians = [statistics.median(column) for column in zip(*rounds)]
    for what, median in zip(["exec --openshift -- true", "ten workloads", "helm --wait"], medians):
        print(f"{what}: {median:.2f} s, ratio {median / medians[0]:.2f}")

    with cluster("--nodes", 10):
        many = workload("Deployment", "many", pod()["spec"])
        many["spec"]["replicas"] = 1000
        bound, ready = watch([many], 1000)
        status = Path(f"/proc/{min(davit.running_davits())}/status").read_text()
        peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
        print(f"1,000 pods: bound after {bound:.2f} s, ready after {ready:.2f} s,",
              f"ratio {ready / bound:.3f}; davit's peak is {peak:.0f} MB")
