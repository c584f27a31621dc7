"""PodSecurity labels that follow SCC grants."""
import itertools
import json
import subprocess

import pytest

from cluster_commands import kubectl, launch
from harness import FORCED_OFF, arguments, plugins, wait_for
from sccs import ON, RBAC, SCCS, namespace, pod, scc, verdict, workload
from sharing import SharedCluster

PREFIX = "pod-security.kubernetes.io/"
MODES = ("enforce", "warn", "audit")
SYNC = "security.openshift.io/scc.podSecurityLabelSync"
NOTED = "security.openshift.io/MinimallySufficientPodSecurityStandard"
SYNCER = "pod-security-admission-label-synchronization-controller"
NUMBERS = itertools.count()


def settings(enforce, **others):
    return {"apiVersion": "pod-security.admission.config.k8s.io/v1",
            "kind": "PodSecurityConfiguration", "defaults": {"enforce": enforce, **others}}


def inline(enforce, **others):
    return plugins({"PodSecurity": {"configuration": settings(enforce, **others)}})


def user_file(davit, **entry):
    return arguments(admission_control_config_file=str(davit.write({
        "apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration",
        "plugins": [{"name": "PodSecurity", **entry}]})))


def binding(name, project, account="app"):
    return {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
            "metadata": {"name": name, "namespace": project},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole",
                        "name": f"system:openshift:scc:{name}"},
            "subjects": [{"kind": "ServiceAccount", "name": account}]}


@pytest.fixture(scope="module")
def shared(module_davit):
    cluster = SharedCluster(module_davit)
    cluster.usual = user_file(module_davit, configuration=settings("restricted", warn="baseline"))
    return cluster


@pytest.fixture
def served(shared):
    shared.serve(ON, shared.usual)
    return shared


class Project:
    def __init__(self, cluster, *granted, labels=None):
        self.cluster, self.name = cluster, f"p{next(NUMBERS)}"
        self.path = f"/api/v1/namespaces/{self.name}"
        self.pods = namespace(cluster, self.name, labels)
        cluster.create(f"{self.path}/serviceaccounts", {"metadata": {"name": "app"}})
        for name in granted:
            self.grant(name)

    def grant(self, name):
        self.cluster.create(f"{RBAC}/namespaces/{self.name}/rolebindings", binding(name, self.name))

    def withdraw(self, name):
        self.cluster.change("DELETE", f"{RBAC}/namespaces/{self.name}/rolebindings/{name}")

    def label(self, labels):
        self.cluster.change("PATCH", self.path, {"metadata": {"labels": labels}})

    def metadata(self):
        return self.cluster.request("GET", self.path)[1]["metadata"]

    def levels(self):
        labels = self.metadata()["labels"]
        return [labels.get(PREFIX + mode) for mode in MODES]

    def await_levels(self, *levels):
        wait_for(lambda: self.levels() == list(levels), f"the levels {levels}")

    def sync_as_openshift(self, level, modes=MODES):
        """One pass of cluster-policy-controller. Return whether it wrote."""
        metadata = self.metadata()
        theirs = {field[2:] for entry in metadata["managedFields"] if entry["manager"] != SYNCER
                  for field in entry["fieldsV1"].get("f:metadata", {}).get("f:labels", {})}
        wanted = {PREFIX + mode + suffix: value for mode in modes
                  for suffix, value in (("", level), ("-version", "latest"))
                  if PREFIX + mode + suffix not in theirs}
        noted = {} if metadata.get("annotations", {}).get(NOTED) == level else {NOTED: level}
        if not noted and wanted.items() <= metadata["labels"].items():
            return False
        status, reply, _ = self.cluster.request(
            "PATCH", f"{self.path}?fieldManager={SYNCER}",
            {"apiVersion": "v1", "kind": "Namespace",
             "metadata": {"name": self.name, "labels": wanted, "annotations": noted}},
            headers={"Content-Type": "application/apply-patch+yaml"})
        assert status == 200, reply
        return True


def catch_up(cluster):
    """davit takes namespaces in their order, so it has seen all that came before a new one."""
    Project(cluster).await_levels("restricted", None, None)


def test_the_labels_follow_a_grant_both_ways_and_let_its_pods_through(served):
    def judge(**context):
        return verdict(served, project.pods, pod(context=context, serviceAccountName="app"), None)

    project = Project(served)
    project.await_levels("restricted", None, None)
    assert "violates PodSecurity" in judge(runAsUser=0)
    project.grant("anyuid")
    project.await_levels("baseline", "baseline", None)
    wait_for(lambda: judge(runAsUser=0) == "anyuid", "the pod's admission")
    served.create(SCCS, scc("listed", users=[f"system:serviceaccount:{project.name}:app"]))
    project.await_levels("privileged", "privileged", "privileged")
    served.change("DELETE", f"{SCCS}/listed")
    project.withdraw("anyuid")
    project.await_levels("restricted", None, None)
    assert project.metadata()["annotations"][NOTED] == "restricted"
    default = served.request("GET", "/api/v1/namespaces/default")[1]["metadata"]
    assert list(default["labels"]) == ["kubernetes.io/metadata.name"]


def test_a_users_label_stays_until_the_namespace_opts_in_and_all_stay_once_it_opts_out(served):
    project = Project(served, "anyuid", labels={PREFIX + "enforce": "restricted"})
    project.await_levels("restricted", "baseline", None)
    project.label({SYNC: "true", PREFIX + "audit": "baseline", PREFIX + "warn": "privileged"})
    project.await_levels("baseline", "baseline", "baseline")
    project.label({SYNC: "false"})
    catch_up(served)
    project.grant("privileged")
    Project(served, "anyuid").await_levels("baseline", "baseline", None)
    assert project.levels() == ["baseline"] * 3


@pytest.mark.parametrize("modes", [MODES, MODES[1:]])
def test_davit_and_openshifts_controller_settle_and_each_can_tighten_for_the_other(served, modes):
    project = Project(served, "anyuid")
    project.await_levels("baseline", "baseline", None)
    assert project.sync_as_openshift("baseline", modes)
    project.sync_as_openshift("baseline", modes)
    project.await_levels("baseline", "baseline", "baseline")
    settled = project.metadata()["resourceVersion"]
    catch_up(served)
    assert not project.sync_as_openshift("baseline", modes)
    assert project.metadata()["resourceVersion"] == settled

    project.withdraw("anyuid")
    project.await_levels("restricted", None, None)
    project.grant("privileged")
    project.await_levels("privileged", "privileged", "privileged")
    project.label({SYNC: "false"})  # The stand-in ignores this, and so it acts alone.
    project.sync_as_openshift("restricted")
    assert project.levels() == ["restricted"] * 3


def test_davit_gives_way_to_a_controller_that_disagrees_until_the_grants_change(served):
    def has_given_way():
        project.sync_as_openshift("privileged")
        return f"{project.name}: another controller keeps setting" in served.server.log

    project = Project(served)
    wait_for(has_given_way, "the notice")
    project.sync_as_openshift("privileged")
    catch_up(served)
    assert not project.sync_as_openshift("privileged")
    project.grant("anyuid")
    project.await_levels("baseline", "baseline", None)


def test_a_reload_is_followed_by_the_time_that_davit_is_ready(served):
    plain, root = Project(served), Project(served, "anyuid")
    plain.await_levels("restricted", None, None)
    root.await_levels("baseline", "baseline", None)
    file = served.davit.write(settings("baseline", audit="restricted"))
    assert served.reconfigure(user_file(served.davit, path=str(file))) == "applied"
    assert plain.levels() == [None, None, "restricted"]
    assert root.levels() == ["baseline", None, "baseline"]

    root.label({PREFIX + "warn": "restricted"})
    served.davit.write(settings("privileged"), file.name)
    assert served.server.reload()["result"] == "applied"
    assert plain.levels() == [None] * 3 and root.levels() == [None, "restricted", None]
    assert NOTED not in plain.metadata()["annotations"]


def test_a_chart_gets_its_pods_and_the_verdict_waits_for_a_label_that_is_late(davit):
    def run(*words, objects=(), **options):
        items = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return kubectl(davit, "--kubeconfig", kubeconfig, *words, input=items, **options)

    def chart(name, **context):
        spec = pod(context=context, serviceAccountName=name)["spec"]
        return [workload("Deployment", name, spec, "default"), binding(name, "default", name),
                {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}]

    def is_frozen():
        try:
            run("label", "--dry-run=server", "namespace/default", "a=b", stderr=subprocess.PIPE)
        except subprocess.CalledProcessError as failure:
            return "frozen" in failure.stderr

    process = launch(davit, "exec", "--openshift", "-c", davit.write({
        "apiVersion": "v1", "kind": "MasterConfig", **inline("restricted")}), "--",
        "sh", "-c", "echo $KUBECONFIG; cat",
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    kubeconfig = process.stdout.readline().strip()
    assert kubeconfig, process.stderr.read()
    run("create", "-f", "-", objects=[workload("Deployment", "plain", pod()["spec"]),
                                      *chart("anyuid", runAsUser=0)])
    wait_for(lambda: len(run("get", "pods", "-o", "name").split()) == 2, "the pods")

    # davit tries a refused write again only after some seconds.
    common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "frozen"}}
    run("create", "-f", "-", objects=[
        {**common, "kind": "ValidatingAdmissionPolicy", "spec": {
            "validations": [{"expression": "false"}], "matchConstraints": {"resourceRules": [{
                "apiGroups": [""], "apiVersions": ["v1"], "resources": ["namespaces"],
                "operations": ["UPDATE"]}]}}},
        {**common, "kind": "ValidatingAdmissionPolicyBinding",
         "spec": {"policyName": "frozen", "validationActions": ["Deny"]}}])
    wait_for(is_frozen, "the policy")
    run("create", "-f", "-", objects=chart("privileged", privileged=True))
    run("delete", "validatingadmissionpolicybinding", "frozen")
    log = process.communicate(timeout=120)[1]
    assert process.returncode == 0 and "left 3 workloads, and none is refused" in log


def test_admit_names_the_level_wherever_the_config_sets_it(davit):
    strict, lax = (str(davit.write(settings(level))) for level in ("restricted", "privileged"))
    follows = "level restricted, which only `davit exec --openshift` judges; a namespace's level"
    for layers, words in (
            ([inline("restricted")], follows),
            ([inline("baseline")], "level baseline"),
            ([inline("privileged", warn="restricted")], None),
            ([plugins({"PodSecurity": {"location": strict}})], follows),
            ([user_file(davit, configuration=settings("restricted"), path=lax)], follows),
            ([user_file(davit, path=strict.rpartition("/")[2])], follows),
            ([user_file(davit, path=lax)], None),
            ([inline("restricted"), arguments(disable_admission_plugins="PodSecurity")], None),
            ([plugins({"PodSecurity": FORCED_OFF}), user_file(davit, path=strict)], None),
            ([inline("restricted"), plugins({"SecurityContextConstraint": FORCED_OFF})],
             "with SCCs off")):
        base = {"apiVersion": "v1", "kind": "MasterConfig"}
        result = davit("admit", "-f", "-", *davit.layers([base, *layers]), input=json.dumps(pod()))
        assert result.returncode == 0, result.stderr
        assert words in result.stderr if words else "PodSecurity" not in result.stderr, layers
