"""`davit admit` finds every pod in its input, or says that it cannot."""
import json
import subprocess

import pytest

from cluster_commands import kubectl, succeed
from harness import BINARIES
from sccs import admit, pod, privileged, workload

ROOT = pod(context={"runAsUser": 0})["spec"]
USE_ANYUID = {"apiGroups": ["security.openshift.io"], "resources": ["securitycontextconstraints"],
              "resourceNames": ["anyuid"], "verbs": ["use"]}
GRANT = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
         "metadata": {"name": "b"}, "subjects": [{"kind": "ServiceAccount", "name": "default"}],
         "roleRef": {"kind": "ClusterRole", "name": "system:openshift:scc:anyuid"}}


def verdicts(report):
    return {each["name"]: each["scc"] for each in report["workloads"]}


def report_on(davit, *words):
    result = davit("admit", "-o", "json", *words)
    return {**json.loads(result.stdout), "log": result.stderr}


def test_an_operators_deployments_are_judged_with_its_permissions(davit):
    def deployment(name):
        return {"name": name, "spec": {"template": {"spec": {**ROOT, "serviceAccountName": name}}}}

    davit.write({"annotations": {"a": "b"}}, "bundle/metadata/annotations.yaml")
    davit.write({
        "apiVersion": "operators.coreos.com/v1alpha1", "kind": "ClusterServiceVersion",
        "metadata": {"name": "o", "namespace": "placeholder"}, "spec": {"install": {"spec": {
            "deployments": [deployment(name) for name in ("local", "global", "neither")],
            "permissions": [{"serviceAccountName": "local", "rules": [USE_ANYUID]},
                            {"serviceAccountName": "neither", "rules": []}],
            "clusterPermissions": [{"serviceAccountName": "global", "rules": [USE_ANYUID]}]}}}},
        "bundle/manifests/o.yaml")
    report = report_on(davit, "-f", "bundle", "-n", "shop")
    assert verdicts(report) == {"local": "anyuid", "global": "anyuid", "neither": None}
    assert report["problems"] == []
    lines = (davit.folder / "bundle/manifests/o.yaml").read_text().splitlines()
    assert "securityContext" in lines[report["workloads"][2]["errors"][0]["line"] - 2]


def template(*objects, **values):
    return {"apiVersion": "template.openshift.io/v1", "kind": "Template", "metadata": {"name": "t"},
            "parameters": [{"name": name, **value} for name, value in values.items()],
            "objects": objects}


def test_a_template_is_judged_as_oc_fills_it_in(davit):
    exempt = {**privileged(), "metadata": {"name": "${A}-${B}", "namespace": "kube-system"}}
    given = template(exempt, pod("typed", {"privileged": "${{OFF}}"}),
                     pod("text", {"privileged": "${OFF}"}), pod("${NONE}x", "${{CONTEXT}}"),
                     A={"value": "a"}, B={"value": "b"}, OFF={"value": "false"}, NONE={},
                     CONTEXT={"value": '{"runAsUser": 0}'})
    processed = subprocess.run([BINARIES / "oc", "process", "--local", "-f", davit.write(given)],
                               env=davit.env, capture_output=True, check=True).stdout
    assert verdicts(admit(davit, given)) == verdicts(admit(davit, json.loads(processed))) == {
        "a-b": None, "typed": "restricted-v2", "text": None, "x": None}
    assert admit(davit, template(pod("${NAME}"), NAME={"required": True}))["admitted"]
    assert verdicts(admit(davit, given, words=["--param", "OFF=true"]))["typed"] is None


def like(version, kind, **fields):
    return {**workload("Deployment", "w", pod()["spec"]), "apiVersion": version, "kind": kind,
            **fields}


@pytest.mark.parametrize("given, words", [
    (like("v1", "Deployment"), "apiVersion apps/v1"),
    (like("extensions/v1beta1", "Deployment"), "apiVersion apps/v1"),
    (like("apps/v1", "deployment"), "write kind Deployment"),
    (like("apps/v1", "Deploymnet"), "write kind Deployment"),
    (like("batch/v1beta1", "CronJob"), "apiVersion batch/v1"),
    (like("apps.openshift.com/v1", "DeploymentConfig"), "apiVersion apps.openshift.io/v1"),
    ({**GRANT, "apiVersion": "rbac.authorization.k8s.io/v1beta1"}, "authorization.k8s.io/v1"),
    (like("apps.openshift.io/v1", "Deployment"), "apiVersion apps/v1"),
    (like("batch.k8s.io/v1", "Job"), "apiVersion batch/v1"),
    (like("a.b/v1", "Task", spec={"steps": privileged()["spec"]["containers"]}), "spec.steps[0],"),
    (like("a.b/v1", "Rollout", spec={"spec": {"containers": {"image": "i"}}}), "spec.containers,"),
    (like("apps/v1", "Rollout"), "containers in spec.template.spec"),
    (like("example.com/v1", "Thing", spec=pod()["spec"]), "containers in spec,"),
    (like("example.com/v1", "Thing", spec={"a": [{"initContainers": [{}]}]}), "in spec.a[0],"),
    (like("operators.coreos.com/v1alpha1", "ClusterServiceVersion"), "is not a list"),
    (template(template(pod())), "inside another"),
    (template(like("v1", "DeploymentConfig")), "apps.openshift.io/v1"),
    (template(pod("${A}" * 200), A={"value": "a" * 100000}), "over the limit"),
], ids=range(18))
def test_what_cannot_be_judged_is_named_and_fails_unless_it_is_skipped(davit, given, words):
    (problem,) = admit(davit, given, pod())["problems"]
    assert words in problem
    assert admit(davit, given, pod(), words=["--skip-kind", given["kind"]])["admitted"]


def test_other_groups_kinds_of_the_same_names_are_no_near_miss(davit):
    others = [{"apiVersion": group, "kind": kind, "metadata": {"name": "x"}} for group, kind in (
        ("config.openshift.io/v1", "Image"), ("config.openshift.io/v1", "Project"),
        ("config.openshift.io/v1", "Node"), ("v1", "Secret"), ("serving.knative.dev/v1", "Route"),
        ("serving.knative.dev/v1", "Service"), ("iam.example.com/v1", "Role"))]
    assert admit(davit, *others) == {"admitted": True, "workloads": [], "problems": []}


def test_kustomizations_are_built_and_each_overlay_is_judged_once_and_apart(davit):
    def kustomization(folder, **fields):
        davit.write(fields, f"k/{folder}/kustomization.yaml")

    davit.write(workload("Deployment", "web", pod()["spec"]), "k/base/web.yaml")
    davit.write(privileged(), "k/base/stray.yaml")
    kustomization("base", resources=["web.yaml"])
    assert verdicts(report_on(davit, "-f", "k/base/kustomization.yaml")) == {"web": "restricted-v2"}
    for name, more in (("dev", ["grant.yaml"]), ("prod", [])):
        davit.write(workload("Deployment", "web", ROOT), f"k/{name}/root.yaml")
        kustomization(name, resources=["../base", *more], nameSuffix=f"-{name}",
                      patches=[{"path": "root.yaml"}])
    davit.write(GRANT, "k/dev/grant.yaml")
    report = report_on(davit, "-f", "k", "-f", "k/prod")
    assert verdicts(report) == {"web-dev": "anyuid", "web-prod": None}
    assert len(report["workloads"]) == 2
    assert report["log"].count("is not judged") == 1 and "stray.yaml" in report["log"]
    kustomization("unused", kind="Component", patches=[{"path": "p.yaml"}])
    kustomization("prod", resources=["root.yaml"])
    kustomization("dev", resources=["root.yaml", "grant.yaml"], nameSuffix="-dev")
    report = report_on(davit, "-f", "k/dev", "-f", "k/prod", "-f", "k/unused")
    assert verdicts(report) == {"web-dev": "anyuid", "web": None} and report["problems"] == []
    assert "unused/kustomization.yaml is not judged" in report["log"]
    kustomization("dev", resources=["absent.yaml"])
    assert "absent.yaml" in report_on(davit, "-f", "k")["problems"][0]


def test_a_chart_sees_openshifts_apis_and_takes_values(davit):
    davit.write({"apiVersion": "v2", "name": "c", "version": "1.0.0"}, "in/c/Chart.yaml")
    davit.write({"root": False}, "in/c/values.yaml")
    davit.write("""\
apiVersion: v1
kind: Pod
metadata: {name: "v{{ .Capabilities.KubeVersion.Minor }}", namespace: {{ .Release.Namespace }} }
spec:
  containers:
  - name: c
    {{- if or .Values.root (not (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
    securityContext: {runAsUser: 0}
    {{- end }}
""", "in/c/templates/pod.yaml")
    subprocess.run([BINARIES / "helm", "package", "in/c", "-d", "a"], cwd=davit.folder,
                   env=davit.env, check=True)
    for path in ("in", "in/c", "a", "a/c-1.0.0.tgz"):
        assert "c/templates/pod.yaml (rendered):1: Pod v31: admitted" in succeed(
            davit, "admit", "-f", path, "--openshift-version=4.18")
    for words in (["--set", "root=true"], ["--values", davit.write({"root": True})]):
        assert list(verdicts(report_on(davit, "-f", "in/c", *words)).values()) == [None]
    davit.write("{{ fail \"no way\" }}", "in/c/templates/bad.yaml")
    assert "no way" in report_on(davit, "-f", "in")["problems"][0]


HEAD = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers: [{name: c}]\n"
LINE = json.dumps(pod(hostPID=True))


@pytest.mark.parametrize("text", [
    HEAD + "  <<: {hostPID: false}\n  <<: {hostPID: true}\n",
    HEAD + "  hostPID: false\n  <<: {hostPID: true}\n",
    HEAD + "  <<: {hostPID: true}\n  hostPID: false\n",
    HEAD + "  <<: [{hostPID: false}, {hostPID: true}]\n",
    HEAD + "  <<: [{hostPID: true}, {hostPID: false}]\n",
    f"{HEAD}---\n\ufeff{HEAD}  hostPID: true\n".replace("\n", "\r\n"),
    LINE + LINE, f"{LINE} {LINE}\n  {LINE}\n",
], ids=range(8))
def test_a_file_is_read_as_kubectl_reads_it(davit, text):
    path = davit.write(text)
    seen = kubectl(davit, "--kubeconfig", davit.write({}), "label", "--local", "a=b", "-f", path,
                   "-o", "jsonpath={.spec.hostPID},").split(",")[:-1]
    report = report_on(davit, "-f", path)
    assert [not each["admitted"] for each in report["workloads"]] == [
        each == "true" for each in seen]
    assert seen and report["log"] == ""
