"""`davit admit`: its input, who may use what, and its advice."""
import json
import re

import pytest

from harness import nested
from sccs import admit, pod, privileged, scc

ROOT = pod(context={"runAsUser": 0}, serviceAccountName="app")
DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      containers:
      - name: web
        image: nginx
        securityContext:
          runAsUser: 0
          capabilities:
            add:
            - NET_BIND_SERVICE
            - SYS_TIME
"""


def rbac(kind, name, **fields):
    return {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind,
            "metadata": {"name": name, **fields.pop("metadata", {})}, **fields}


def binding(role, kind="RoleBinding", role_kind="ClusterRole", subject=None, **metadata):
    return rbac(kind, "b", metadata=metadata, roleRef={"kind": role_kind, "name": role},
                subjects=[subject or {"kind": "ServiceAccount", "name": "app"}])


def role(kind, verb="use", **metadata):
    return rbac(kind, "r", metadata=metadata, rules=[{
        "apiGroups": ["security.openshift.io"], "resources": ["securitycontextconstraints"],
        "resourceNames": ["anyuid"], "verbs": [verb]}])


@pytest.mark.smoke
def test_a_refusal_has_each_field_with_its_line_the_fix_and_the_least_scc(davit):
    path = davit.write(DEPLOYMENT, "deploy/web.yaml")
    result = davit("admit", "-f", "deploy")
    context = "spec.template.spec.containers[0].securityContext"
    assert (result.returncode, result.stdout) == (1, f"""\
deploy/web.yaml:1: Deployment web: refused
  To fit restricted-v2:
    deploy/web.yaml:12: {context}.runAsUser: Invalid value: 0: must be in the ranges: \
[1000000000, 1000009999]
      fix: remove it, or use an id from 1000000000 to 1000009999
    deploy/web.yaml:16: {context}.capabilities.add[1]: Invalid value: "SYS_TIME": capability may \
not be added
      fix: remove it
  As it is, the least powerful SCC that admits it is privileged:
    oc adm policy add-scc-to-user privileged -z default
1 workload: 0 admitted, 1 refused
""")
    assert davit("admit", "-f", path, "--scc", "privileged").returncode == 0
    path.write_text(re.sub(".*(runAsUser|SYS_TIME).*\n", "", DEPLOYMENT))
    result = davit("admit", "-f", path)
    assert result.returncode == 0 and "admitted by restricted-v2\n" in result.stdout
    assert f"  sets {context}.runAsUser: 1000000000\n" in result.stdout


@pytest.mark.parametrize("given, least", [
    (pod(context={"runAsUser": 1}), "nonroot-v2"),
    (pod(context={"allowPrivilegeEscalation": True}), "restricted"),
    (ROOT, "anyuid"),
    (pod(hostNetwork=True), "hostnetwork-v2"),
    (pod(hostPID=True), "hostaccess"),
    (pod(volumes=[{"name": "v", "nfs": {}}]), "hostmount-anyuid"),
])
def test_the_scc_that_it_names_does_admit_the_pod(davit, given, least):
    assert admit(davit, given)["workloads"][0]["leastSCC"] == least
    assert admit(davit, given, words=["--scc", least])["workloads"][0]["scc"] == least


def test_the_pod_is_found_in_each_kind_and_nowhere_else(davit):
    def workload(version, kind, path="spec.template"):
        return {"apiVersion": version, "kind": kind, "metadata": {"generateName": "w-"},
                **nested(path, {"spec": privileged()["spec"]})}

    known = [*(workload("apps/v1", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet",
                                                      "ReplicaSet")),
             workload("v1", "ReplicationController"), workload("batch/v1", "Job"),
             workload("batch/v1", "CronJob", "spec.jobTemplate.spec.template"),
             workload("apps.openshift.io/v1", "DeploymentConfig")]
    results = admit(davit, {"apiVersion": "v1", "kind": "List", "items": known},
                    workload("example.com/v1", "Job"))["workloads"]
    assert [(each["kind"], each["leastSCC"]) for each in results] == [
        (each["kind"], "privileged") for each in known]


@pytest.mark.parametrize("objects, is_granted", [
    ([binding("system:openshift:scc:anyuid")], True),
    ([binding("system:openshift:scc:anyuid", namespace="other")], False),
    ([binding("system:openshift:scc:anyuid", subject={"kind": "User", "name": "app"})], False),
    ([binding("r", role_kind="Role"), role("Role")], True),
    ([binding("r", role_kind="Role"), role("Role", namespace="other")], False),
    ([binding("r"), role("Role")], False),
    ([binding("r"), role("ClusterRole", "get")], False),
    ([binding("r", "ClusterRoleBinding",
              subject={"kind": "Group", "name": "system:serviceaccounts:n"}),
      role("ClusterRole")], True),
    ([binding("cluster-admin", "ClusterRoleBinding",
              subject={"kind": "ServiceAccount", "name": "app", "namespace": "default"})], True),
    ([binding("admin"),
      role("ClusterRole", labels={"rbac.authorization.k8s.io/aggregate-to-view": "true"})], True),
    ([binding("admin"), role("ClusterRole")], False),
    ([scc("own", users=["system:serviceaccount:n:app"])], True),
    ([scc("own", users=["system:serviceaccount:other:app"])], False),
])
def test_roles_bindings_and_sccs_in_the_input_count(davit, objects, is_granted):
    assert admit(davit, ROOT, *objects, words=["-n", "n"])["admitted"] == is_granted


def test_an_exempt_namespace_is_named_and_can_be_replaced(davit):
    placed = {**ROOT, "metadata": {"name": "p", "namespace": "default"}}
    result = davit("admit", "-f", davit.write(placed))
    assert result.returncode == 0 and "do not apply in namespace default" in result.stdout
    assert not admit(davit, placed, words=["-n", "shop"])["admitted"]


@pytest.mark.parametrize("given, field, words", [
    (pod(context={"privileged": "true"}), "spec.containers[0].securityContext.privileged",
     "remove any quotes"),
    (pod(securityContext=[]), "spec.securityContext", "of type object"),
    (pod(annotations={"a.b/c": 1}), "metadata.annotations[a.b/c]", "put it in quotes"),
    (pod(containers=None), "spec.containers", "needs a container"),
    (pod(containers=[None]), "spec.containers[0]", "not null"),
])
def test_a_value_of_the_wrong_type_is_not_taken_for_an_absent_one(davit, given, field, words):
    (error,) = admit(davit, given)["workloads"][0]["errors"]
    assert error["field"] == field and words in error["error"]


def test_what_helm_writes_is_read_as_kubectl_reads_it(davit):
    text = DEPLOYMENT.replace("runAsUser: 0", "runAsUser: 1.000001e+09\n          privileged:")
    assert davit("admit", "-f", "-", input=f"---\n# Source: a\n---\n{text[:-23]}").returncode == 0


@pytest.mark.parametrize("text, words, status, message", [
    ("", [], 1, "no object to judge"),
    ("a: [", [], 1, "input.yaml:2: "),
    (DEPLOYMENT + "apiVersion: v1\nkind: Service\n", [], 1,
     "input.yaml:17: apiVersion repeats line"),
    ("#" * (17 << 20), [], 1, "MiB"),
    (json.dumps([scc(f"s{n}") for n in range(1000)]), [], 1, "limit of 1,000 SCCs"),
    (DEPLOYMENT, ["--scc", "anyid"], 2, "did you mean anyuid?"),
    (DEPLOYMENT, ["-n", "a b"], 2, "not a namespace's name"),
], ids=range(7))
def test_bad_input_is_named_and_never_passes(davit, text, words, status, message):
    result = davit("admit", "-f", davit.write(text, "input.yaml").name, *words)
    assert result.returncode == status and message in result.stderr


def test_the_advice_names_the_namespace_and_what_is_not_judged_is_named(davit):
    served = {"apiVersion": "v1", "kind": "PodList",
              "items": [{key: ROOT[key] for key in ("metadata", "spec")}]}
    template = {"apiVersion": "template.openshift.io/v1", "kind": "Template",
                "metadata": {"name": "t"}, "objects": [ROOT]}
    result = davit("admit", "-n", "shop", "-f", "-", input=json.dumps([served, template]))
    assert "add-scc-to-user anyuid -z app -n shop\n" in result.stdout
    assert "Template t: its objects cannot be judged" in result.stderr
    assert davit("admit", "-f", "-", input=json.dumps(template)).returncode == 1
