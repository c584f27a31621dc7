"""Building blocks for the tests and benchmarks of cluster quota."""
import contextlib
import json
import re
import subprocess

from harness import BINARIES, FORCED_OFF, WEBHOOKS, dead_webhook, plugins, wait_for

HOOK = "quota.openshift.io-clusterquotamapping"
QUOTAS = "/apis/quota.openshift.io/v1/clusterresourcequotas"
REGISTRATION = f"{WEBHOOKS}/00-davit-guards"
OLD_REGISTRATION = f"{WEBHOOKS}/davit-cluster-quota"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/davit-cluster-quota"
NO_SERVICE_ACCOUNTS = plugins({"ServiceAccount": FORCED_OFF})


def container(name="app", limits=None, **requests):
    return {"name": name, "image": "image",
            "resources": {"requests": requests, "limits": limits or {}}}


def pod(name, *containers, **spec):
    return {"metadata": {"name": name}, "spec": {"containers": containers or [container()], **spec}}


def quota(name, hard, selector=None, **more):
    """By default it selects the namespaces of the team that it is named for."""
    if selector is None:
        selector = {"labels": {"matchLabels": {"team": name}}}
    return {"apiVersion": "quota.openshift.io/v1", "kind": "ClusterResourceQuota",
            "metadata": {"name": name},
            "spec": {"selector": selector, "quota": {"hard": hard, **more}}}


def namespace(cluster, name, team, **labels):
    """Make it, and return the path of its pods."""
    cluster.create("/api/v1/namespaces",
                   {"metadata": {"name": name, "labels": {"team": team, **labels}}})
    return f"/api/v1/namespaces/{name}/pods"


def status(cluster, name):
    return cluster.request("GET", f"{QUOTAS}/{name}")[1].get("status", {})


def used(cluster, name):
    return status(cluster, name).get("total", {}).get("used")


def create(cluster, name, hard, **more):
    """Make a quota, and return its status once it is enforced."""
    cluster.create(QUOTAS, quota(name, hard, **more))
    return wait_for(lambda: status(cluster, name), "the quota's status")


def ledger_path(cluster, name):
    uid = cluster.request("GET", f"{QUOTAS}/{name}")[1]["metadata"]["uid"]
    return f"/api/v1/namespaces/kube-system/configmaps/davit-quota-{uid}"


def limited(cluster):
    """The resources for which kube-apiserver calls davit."""
    stored = cluster.request("GET", REGISTRATION)[1]
    entries = json.loads(stored["metadata"]["annotations"]["davit-replicas-v1"])
    marked = {name.partition(".")[0] for entry in entries.values()
              for name, operations in entry.items() if "QUOTA" in operations}
    ruled = {rule["resources"][0] for webhook in stored["webhooks"][:-1]
             for rule in webhook["rules"]}
    return sorted(name for name in ruled if name.partition("/")[0] in marked
                  and name.partition("/")[2] in ("", "resize"))


def decisions(server):
    return int(re.search(r"decision_seconds_count (\d+)", server.status("/metrics")[1])[1])


def await_rule(replicas, name="closed"):
    """A quota's status speaks for the leader's apiserver, and the others may be a moment behind."""
    pods = namespace(replicas[0], name, name)
    create(replicas[0], name, {"pods": "0"})
    for replica in replicas:
        wait_for(lambda: replica.request("POST", f"{pods}?dryRun=All", pod("x"))[0] == 403,
                 "the rule")


@contextlib.contextmanager
def dooming(cluster, pods):
    """Gives a pod that another webhook refuses, whatever davit says."""
    hook = dead_webhook("", "pods")
    hook["webhooks"][0]["objectSelector"] = {"matchLabels": {"doomed": "yes"}}
    cluster.create(WEBHOOKS, hook)
    doomed = {**pod(""), "metadata": {"name": "doomed", "labels": {"doomed": "yes"}}}
    wait_for(lambda: cluster.request("POST", f"{pods}?dryRun=All", doomed)[0] == 500, "the webhook")
    yield doomed
    cluster.change("DELETE", f"{WEBHOOKS}/dead")


def try_with_oc(cluster):
    def oc(*words):
        return subprocess.check_output(
            [BINARIES / "oc", "--kubeconfig", cluster.kubeconfig, *words],
            env=cluster.davit.env, text=True)

    pods = namespace(cluster, "for-oc", "oc")
    oc("annotate", "namespace", "for-oc", "openshift.io/requester=ann")
    cluster.create(pods, pod("a"))
    oc("create", "clusterresourcequota", "by-label", "--project-label-selector=team=oc",
       "--hard=pods=10")
    oc("create", "clusterresourcequota", "by-annotation", "--hard=pods=7",
       "--project-annotation-selector=openshift.io/requester=ann")
    for name, hard in (("by-label", "10"), ("by-annotation", "7")):
        wait_for(lambda: used(cluster, name), "the status")
        rows = [line.split() for line in oc("describe", "clusterresourcequota", name).splitlines()]
        assert ["pods", "1", hard] in rows
