"""The same seeded changes, under upstream's ResourceQuota and under a cluster quota."""
import json
import random
import re
import subprocess

import pytest

import quotas
from harness import BINARIES, FORCED_OFF, crd, plugins, wait_for
from quotas import container, pod

CLASS = "fast.storageclass.storage.k8s.io"
SPECS = {
    "all": {"hard": {
        "pods": "9", "count/pods": "12", "requests.cpu": "4", "limits.cpu": "9", "memory": "3Gi",
        "limits.ephemeral-storage": "5Gi", "hugepages-2Mi": "12Mi", "requests.example.com/gpu": "3",
        "services": "4", "services.nodeports": "3", "services.loadbalancers": "1",
        "persistentvolumeclaims": "5", "requests.storage": "14Gi", "secrets": "2",
        f"{CLASS}/requests.storage": "6Gi", f"{CLASS}/persistentvolumeclaims": "2",
        "count/widgets.example.com": "2"}},
    "terminating": {"hard": {"pods": "2"}, "scopes": ["Terminating", "NotBestEffort"]},
    "urgent": {"hard": {"requests.cpu": "1500m"}, "scopeSelector": {"matchExpressions": [
        {"scopeName": "PriorityClass", "operator": "In", "values": ["urgent"]}]}},
    "crossing": {"hard": {"pods": "1"}, "scopes": ["CrossNamespacePodAffinity"]},
}
PATHS = {"widgets": "/apis/example.com/v1"}


def random_container(rng, name):
    limits = {"cpu": rng.choice(["700m", "1"])} if rng.random() < 0.95 else {}
    for resource, amount in (("ephemeral-storage", "1Gi"), ("hugepages-2Mi", "4Mi"),
                             ("example.com/gpu", "1")):
        if rng.random() < 0.15:
            limits[resource] = amount
    return container(name, limits, cpu=rng.choice(["100m", "0.25", "700m"]),
                     memory=rng.choice(["64Mi", "256Mi", "0.5Gi"]))


def random_pod(rng, name):
    options = {
        "initContainers": [{**random_container(rng, f"i{n}"),
                            "restartPolicy": rng.choice([None, "Always"])} for n in range(2)],
        "activeDeadlineSeconds": 600, "priorityClassName": "urgent", "runtimeClassName": "heavy",
        "affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": "zone", "namespaces": ["other"]}]}}}
    return pod(name, *(random_container(rng, f"c{n}") for n in range(rng.choice([1, 1, 2]))),
               **{key: value for key, value in options.items() if rng.random() < 0.3})


def random_service(rng):
    kind = rng.choice(["ClusterIP", "NodePort", "LoadBalancer"])
    return {"type": kind, "ports": [{"name": f"p{n}", "port": 80 + n}
                                    for n in range(rng.choice([1, 2]))]}


def random_change(rng, name, alive):
    """Return the method, the resource, the rest of the path, and the body."""
    roll = rng.random()
    if alive and roll < 0.25:
        return ("DELETE", *rng.choice(alive), None)
    if alive and roll < 0.5:
        resource, item = rng.choice(alive)
        resized = {"containers": [{"name": "c0", "resources": {"requests": {"cpu": "650m"}}}]}
        return ("PATCH", resource, *rng.choice({
            "pods": [(f"{item}/status", {"status": {"phase": "Succeeded"}}),
                     (f"{item}/resize", {"spec": resized}),
                     (item, {"spec": {"activeDeadlineSeconds": 300}})],
            "services": [(item, {"spec": {"type": "NodePort"}})],
        }.get(resource, [(item, {"metadata": {"labels": {"touched": name}}})])))
    named = {"metadata": {"name": name}}
    claim = {"accessModes": ["ReadWriteOnce"], "storageClassName": rng.choice(["fast", "slow"]),
             "resources": {"requests": {"storage": rng.choice(["1Gi", "2560Mi", "4Gi"])}}}
    resource, body = rng.choice([
        *[("pods", random_pod(rng, name))] * 5, ("secrets", named),
        *[("services", {**named, "spec": random_service(rng)})] * 2,
        *[("persistentvolumeclaims", {**named, "spec": claim})] * 2,
        ("widgets", {**named, "apiVersion": "example.com/v1", "kind": "Widget"})])
    return "POST", resource, "", body


def prepare(cluster):
    cluster.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
                   crd("widgets.example.com", "Widget"))
    cluster.create("/apis/scheduling.k8s.io/v1/priorityclasses",
                   {"metadata": {"name": "urgent"}, "value": 10})
    cluster.create("/apis/node.k8s.io/v1/runtimeclasses", {
        "metadata": {"name": "heavy"}, "handler": "h",
        "overhead": {"podFixed": {"cpu": "50m", "memory": "32Mi"}}})
    quotas.namespace(cluster, "native", "none")
    quotas.namespace(cluster, "cluster", "cluster")
    for name, spec in SPECS.items():
        cluster.create("/api/v1/namespaces/native/resourcequotas",
                       {"metadata": {"name": name}, "spec": spec})
        quotas.create(cluster, name, **spec,
                      selector={"labels": {"matchLabels": {"team": "cluster"}}})


@pytest.fixture
def both(cluster, davit):
    cluster.run(quotas.NO_SERVICE_ACCOUNTS, plugins({"StorageObjectInUseProtection": FORCED_OFF}))
    prepare(cluster)
    # Upstream's controller misses some changes, such as a resize, until it next recounts.
    davit.adopt(subprocess.Popen(
        [BINARIES / "kube-controller-manager", "--kubeconfig", cluster.kubeconfig,
         "--secure-port=0", "--controllers=resourcequota", "--leader-elect=false",
         "--resource-quota-sync-period=1s", "--kube-api-qps=1000"],
        env=davit.env, stderr=subprocess.DEVNULL))
    return cluster


def test_verdicts_and_usage_agree_with_upstream(both):
    def native():
        items = both.request("GET", "/api/v1/namespaces/native/resourcequotas")[1]["items"]
        return {item["metadata"]["name"]: item["status"].get("used") for item in items}

    def ours():
        """From the ledgers, which are ahead of the status."""
        items = both.request("GET", "/api/v1/namespaces/kube-system/configmaps"
                             "?labelSelector=davit-quota-ledger")[1]["items"]
        ledgers = {item["metadata"]["name"]: json.loads(item["data"]["ledger"]) for item in items}
        return {name: not ledgers[key]["charges"] and ledgers[key]["settled"]
                for name, key in ledger_names.items()}

    def send(namespace, method, resource, rest, body):
        path = f"{PATHS.get(resource, '/api/v1')}/namespaces/{namespace}/{resource}{rest}"
        strategic = method == "PATCH" and resource == "pods"
        status, reply, _ = both.request(method, path, body, headers={
            "Content-Type": "application/strategic-merge-patch+json"} if strategic else None)
        denial = re.search("(exceeded|failed) quota: .*", reply.get("message", ""))
        return status, denial and denial[0]

    ledger_names = {item["metadata"]["name"]: f"davit-quota-{item['metadata']['uid']}"
                    for item in both.request("GET", quotas.QUOTAS)[1]["items"]}
    rng, alive, denials = random.Random(1), [], set()
    for step in range(150):
        wait_for(lambda: native() == ours(), f"usage to agree before step {step}")
        method, resource, rest, body = change = random_change(rng, f"o{step}", alive)
        (status, denial), own = send("native", *change), send("cluster", *change)
        assert own[0] == status and bool(own[1]) == bool(denial), (step, change, denial, own)
        # Where several quotas object, either may be the one that is named.
        if denial and denial.split()[2] == own[1].split()[2]:
            assert own[1] == denial
            denials.add(denial.partition("=")[0])
        if status == 201:
            alive.append((resource, f"/o{step}"))
        elif method == "DELETE":
            alive.remove((resource, rest))
    assert len(denials) >= 8, "the sequence is to run into many different limits"
    wait_for(lambda: native() == {name: quotas.used(both, name) for name in SPECS}, "the status")
