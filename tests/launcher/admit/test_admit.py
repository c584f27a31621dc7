"""`davit admit`: its input, who may use what, and its advice."""
import json
import re

import pytest

from harness import nested, plugins
from sccs import LEVEL, UIDS, admit, pod, privileged, scc, workload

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


def openshift_binding(**fields):
    return {"apiVersion": "authorization.openshift.io/v1", "kind": "RoleBinding",
            "metadata": {"name": "b"}, "roleRef": {"name": "system:openshift:scc:anyuid"}, **fields}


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
    deploy/web.yaml:12: {context}.runAsUser: Invalid value: 0: must be in the namespace's range, \
which differs for each namespace
      fix: remove it, and the SCC sets an id that is allowed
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


def test_the_pod_is_found_in_each_kind(davit):
    def holder(version, kind, path="spec.template"):
        return {"apiVersion": version, "kind": kind, "metadata": {"generateName": "w-"},
                **nested(path, {"spec": privileged()["spec"]})}

    known = [*(holder("apps/v1", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet",
                                                    "ReplicaSet")),
             holder("v1", "ReplicationController"), holder("batch/v1", "Job"),
             holder("batch/v1", "CronJob", "spec.jobTemplate.spec.template"),
             holder("apps.openshift.io/v1", "DeploymentConfig"),
             holder("v1", "PodTemplate", "template"),
             holder("serving.knative.dev/v1", "Service"),
             holder("example.com/v1", "Job", "spec.workers.small")]
    results = admit(davit, {"apiVersion": "v1", "kind": "List", "items": known})["workloads"]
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
    ([scc("own", users=["system:serviceaccount:default:app"])], True),
    ([openshift_binding(subjects=[{"kind": "SystemGroup", "name": "system:serviceaccounts:n"}])],
     True),
    ([openshift_binding(userNames=["system:serviceaccount:n:app"])], True),
    ([openshift_binding(userNames=[], subjects=[{"kind": "ServiceAccount", "name": "app"}])],
     False),
    ([openshift_binding(roleRef={"name": "r", "namespace": "n"}, groupNames=["system:authenticated"]
                        ), role("Role")], True),
    ([binding("system:openshift:scc:anyuid",
              subject={"kind": "SystemGroup", "name": "system:serviceaccounts:n"})], False),
    ([scc("own", users=["system:serviceaccount:other:app"])], False),
])
def test_roles_bindings_and_sccs_in_the_input_count(davit, objects, is_granted):
    assert admit(davit, ROOT, *objects, words=["-n", "n"])["admitted"] == is_granted


def test_default_is_the_users_project_and_an_exempt_namespace_is_named(davit):
    def placed(namespace):
        return {**ROOT, "metadata": {"name": "p", "namespace": namespace}}

    result = davit("admit", "-f", davit.write(placed("kube-system")))
    assert result.returncode == 0 and "do not apply in namespace kube-system" in result.stdout
    assert not admit(davit, placed("default"))["admitted"]
    assert admit(davit, placed("default"), binding("system:openshift:scc:anyuid"))["admitted"]
    assert admit(davit, placed("default"), words=["-n", "a"])["workloads"][0]["namespace"] == "a"


@pytest.mark.parametrize("context", [
    {"runAsUser": 1000000000}, {"runAsUser": 1000010000}, {"fsGroup": 1000000000},
    {"seLinuxOptions": {"level": "s0:c1,c0"}}, {"seLinuxOptions": {"level": "s0:c0,c1"}}])
def test_an_id_or_a_level_passes_only_if_the_input_gives_the_ranges(davit, context):
    given = pod(securityContext=context)
    errors = admit(davit, given)["workloads"][0]["errors"]
    assert errors[0]["scc"] == "restricted-v2"
    assert not any(re.search(r"\d\d|s0", error["fix"]) for error in errors)
    assert admit(davit, given, {"apiVersion": "v1", "kind": "Namespace", "metadata": {
        "name": "default",
        "annotations": {UIDS: "1000000000/20000", LEVEL: "s0:c1,c0"}}})["admitted"]


def test_the_advice_leads_with_the_scc_that_every_release_has(davit):
    given = davit.write(pod(securityContext={"runAsUser": 1001, "fsGroup": 1001}))
    headings = re.findall(".* fit .*", davit("admit", "-f", given).stdout)
    assert headings == ["  To fit restricted-v2:",
                        "  Or, to fit restricted-v3, which OpenShift has from 4.20:"]
    assert "restricted-v3" not in davit("admit", "-f", given, "--openshift-version=4.19").stdout


@pytest.mark.parametrize("given, first", [
    (pod(volumes=[{"name": "v", "ephemeral": {}}]), 12),
    (pod(volumes=[{"name": "v", "csi": {"driver": "d"}}]), 13),
    (pod(volumes=[{"name": "v", "image": {}}]), 20),
    (pod(context={"runAsUser": 1000}, hostUsers=False), 20)])
def test_a_release_is_judged_by_its_own_sccs(davit, given, first):
    assert [admit(davit, given, words=["--openshift-version", version])["admitted"]
            for version in (f"4.{first - 1}", f"4.{first}.3")] == [False, True]


def test_a_token_that_an_scc_forbids_is_blamed_on_the_field_that_turns_it_off(davit):
    own = scc("own", volumes=["emptyDir"], groups=["system:authenticated"])
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "app"},
               "automountServiceAccountToken": False}
    assert ("spec.automountServiceAccountToken", "set it to false") in [
        (each["field"], each["fix"]) for each in admit(davit, ROOT, own)["workloads"][0]["errors"]]
    assert admit(davit, ROOT, own, account)["admitted"]
    insistent = {**ROOT, "spec": {**ROOT["spec"], "automountServiceAccountToken": True}}
    assert not admit(davit, insistent, own, account)["admitted"]


def test_a_stateful_sets_name_must_leave_room_in_its_pods_label(davit):
    assert [admit(davit, workload("StatefulSet", "s" * length, pod()["spec"]))["admitted"]
            for length in (52, 53)] == [True, False]


def test_a_pod_security_level_is_said_to_be_unjudged(davit):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {
        "name": "n", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    config = davit.write({"apiVersion": "v1", "kind": "MasterConfig", **plugins({"PodSecurity": {
        "configuration": {"kind": "PodSecurityConfiguration",
                          "defaults": {"enforce": "baseline"}}}})})
    for objects, words, is_said in (([namespace], [], True), ([], ["-c", config], True),
                                    ([], [], False)):
        result = davit("admit", "-f", "-", *words, input=json.dumps([pod(), *objects]))
        assert result.returncode == 0 and ("only `davit exec" in result.stderr) == is_said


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
    assert davit("admit", "--scc=nonroot-v2", "-f", "-",
                 input=f"---\n# Source: a\n---\n{text[:-23]}").returncode == 0


@pytest.mark.parametrize("text, words, status, message", [
    ("", [], 1, "no object to judge"),
    ("a: [", [], 1, "input.yaml:2: "),
    (DEPLOYMENT + "apiVersion: v1\nkind: Service\n", [], 1,
     "input.yaml:17: apiVersion repeats line"),
    ("#" * (17 << 20), [], 1, "MiB"),
    (json.dumps([scc(f"s{n}") for n in range(1000)]), [], 1, "limit of 1,000 SCCs"),
    (DEPLOYMENT, ["--scc", "anyid"], 2, "did you mean anyuid?"),
    (DEPLOYMENT, ["-n", "a b"], 2, "not a namespace's name"),
    (DEPLOYMENT, ["--openshift-version", "3.11"], 2, "from 4.11 on"),
    (DEPLOYMENT, ["--openshift-version=4.18", "--scc=restricted-v3"], 2, "only from 4.20"),
    (DEPLOYMENT, ["--set", "a=b"], 1, "are for a chart"),
    ("Pulled: r.invalid/a:1\nDigest: sha256:0\n---\n" + json.dumps(pod()), [], 1, "`Pulled:`"),
], ids=range(11))
def test_bad_input_is_named_and_never_passes(davit, text, words, status, message):
    result = davit("admit", "-f", davit.write(text, "input.yaml").name, *words)
    assert result.returncode == status and message in result.stderr


def test_the_advice_names_the_namespace(davit):
    served = {"apiVersion": "v1", "kind": "PodList",
              "items": [{key: ROOT[key] for key in ("metadata", "spec")}]}
    result = davit("admit", "-n", "shop", "-f", "-", input=json.dumps(served))
    assert "add-scc-to-user anyuid -z app -n shop\n" in result.stdout
