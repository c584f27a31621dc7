"""Building blocks for the tests and benchmarks of security context constraints."""
import json

from harness import FORCED_OFF, FORCED_ON, WEBHOOKS, plugins, wait_for

HOOK = "openshift.io-guards"
SCCS = "/apis/security.openshift.io/v1/securitycontextconstraints"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
VALIDATING = f"{WEBHOOKS}/00-davit-guards"
MUTATING = VALIDATING.replace("validating", "mutating")
POLICIES = WEBHOOKS.replace("webhookconfigurations", "admissionpolicies")
UIDS, GROUPS, LEVEL = (f"openshift.io/sa.scc.{name}"
                       for name in ("uid-range", "supplemental-groups", "mcs"))
ON = plugins({"SecurityContextConstraint": FORCED_ON, "SCCExecRestrictions": FORCED_ON,
              "ServiceAccount": FORCED_OFF})
WAIVED = ["--without", "SecurityContextConstraint,SCCExecRestrictions"]
REFUSAL = "unable to validate against any security context constraint"
AS_DAVIT = {"Impersonate-User": "system:davit", "Impersonate-Uid": "davit",
            "Impersonate-Group": "system:masters"}
DEV = {"Impersonate-User": "dev"}


def pod(name="p", context=None, annotations=None, **spec):
    """`context` is the container's security context."""
    container = {"name": "c", "image": "image", **({"securityContext": context} if context else {})}
    return {"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "annotations": annotations or {}},
            "spec": {"containers": [container], **spec}}


def privileged(name="p"):
    return pod(name, {"privileged": True})


def scc(name, **fields):
    """It asks nothing of a pod but what `fields` say, and allows no privilege."""
    return {"apiVersion": "security.openshift.io/v1", "kind": "SecurityContextConstraints",
            "metadata": {"name": name}, "runAsUser": {"type": "RunAsAny"},
            "seLinuxContext": {"type": "RunAsAny"}, **fields}


def let_everyone_make_pods(cluster):
    if cluster.request("GET", f"{RBAC}/clusterroles/pods")[0] == 200:
        return
    resources = ["pods", "pods/exec", "pods/attach", "pods/ephemeralcontainers"]
    cluster.create(f"{RBAC}/clusterroles", {"metadata": {"name": "pods"}, "rules": [
        {"apiGroups": [""], "resources": resources, "verbs": ["*"]}]})
    cluster.create(f"{RBAC}/clusterrolebindings", {
        "metadata": {"name": "pods"}, "roleRef": {"kind": "ClusterRole", "name": "pods"},
        "subjects": [{"kind": "Group", "name": "system:authenticated"}]})
    wait_for(lambda: cluster.request("GET", "/api/v1/pods", headers=DEV)[0] == 200, "the role")


def namespace(cluster, name, labels=None, annotations=None):
    """Make it, and return the path of its pods."""
    cluster.create("/api/v1/namespaces", {"metadata": {
        "name": name, "labels": labels or {}, "annotations": annotations or {}}})
    return f"/api/v1/namespaces/{name}/pods"


def verdict(cluster, pods, body, user=DEV):
    """Of a dry run: the SCC that admits the pod, "unjudged", or the refusal."""
    status, reply, _ = cluster.request("POST", f"{pods}?dryRun=All", body, headers=user)
    if status != 201:
        return reply["message"]
    return reply["metadata"].get("annotations", {}).get("openshift.io/scc", "unjudged")


def ranges(cluster):
    """The annotations of every namespace, by its name."""
    return {item["metadata"]["name"]: item["metadata"].get("annotations", {})
            for item in cluster.request("GET", "/api/v1/namespaces")[1]["items"]}


def admit(davit, *objects, words=()):
    """What `davit admit -o json` says."""
    result = davit("admit", "-o", "json", "-f", "-", *words, input=json.dumps(objects))
    report = json.loads(result.stdout)
    assert result.returncode == (not report["admitted"])
    return report


def workload(kind, name, spec, namespace=None):
    """A valid object of a built-in kind, whose pods have this spec. A CronJob never fires."""
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    labels = {"app": name}
    if kind == "Pod":
        return {"apiVersion": "v1", "kind": kind, "metadata": {**metadata, "labels": labels},
                "spec": spec}
    body = {"template": {"metadata": {"labels": labels}, "spec": spec}}
    version = "apps/v1"
    if kind in ("Job", "CronJob"):
        version, body["template"]["spec"] = "batch/v1", {**spec, "restartPolicy": "Never"}
    elif kind == "ReplicationController":
        version = "v1"
    else:
        body["selector"] = {"matchLabels": labels}
    if kind == "CronJob":
        body = {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": {"spec": body}}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": body}
