"""Building blocks for the tests and benchmarks of cluster quota."""
import re

from harness import FORCED_OFF, WEBHOOKS, plugins, wait_for

HOOK = "quota.openshift.io-clusterquotamapping"
QUOTAS = "/apis/quota.openshift.io/v1/clusterresourcequotas"
REGISTRATION = f"{WEBHOOKS}/davit-cluster-quota"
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


def limited(cluster):
    """The resources for which kube-apiserver calls davit."""
    return [rule["resources"][0] for webhook in cluster.request("GET", REGISTRATION)[1]["webhooks"]
            if webhook["name"].startswith("usage.") for rule in webhook["rules"]]


def decisions(server):
    return int(re.search(r"decision_seconds_count (\d+)", server.status("/metrics")[1])[1])


def await_rule(replicas):
    """A quota's status speaks for the leader's apiserver, and the others may be a moment behind."""
    pods = namespace(replicas[0], "closed", "closed")
    create(replicas[0], "closed", {"pods": "0"})
    for replica in replicas:
        wait_for(lambda: replica.request("POST", f"{pods}?dryRun=All", pod("x"))[0] == 403,
                 "the rule")
