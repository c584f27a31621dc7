"""The verdict of `exec --openshift`, and `davit admit` held against real controllers."""
import json
import random
import re
import subprocess

from cluster_commands import as_list, executing, plain
from harness import apiserver, wait_for
from sccs import LEVEL, UIDS, admit, pod, privileged, scc, workload

KINDS = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job",
         "CronJob", "Pod"]
ACCOUNTS = ["plain", "plain", "any", "quiet"]
REFUSED = re.compile(r"^\w+ (\S+) in namespace \S+: refused$", re.M)


def test_what_the_command_leaves_is_judged_and_quota_and_exempt_namespaces_are_not(davit):
    root, fine = pod(context={"runAsUser": 0})["spec"], pod()["spec"]
    with executing(davit, "--artifacts", "out") as run:
        run("create", "-f", "-", input=as_list([
            plain("Namespace", "full"),
            plain("ResourceQuota", "q", "full", spec={"hard": {"pods": 0}}),
            plain("Namespace", "strict", metadata={"labels": {
                "pod-security.kubernetes.io/enforce": "restricted"}}),
            *(workload(kind, kind.lower(), root) for kind in KINDS),
            workload("Deployment", "no-room", fine, "full"),
            workload("Deployment", "no-room-or-scc", root, "full"),
            workload("Deployment", "exempt", privileged()["spec"], "kube-system"),
            workload("Deployment", "no-account", {**fine, "serviceAccountName": "absent"}),
            workload("Deployment", "level", {**fine, "securityContext": {"runAsNonRoot": False}},
                     "strict"),
            workload("StatefulSet", "s" * 53, fine),
            workload("Job", "copied", {**fine, "securityContext": {"runAsUser": 1000000000}}),
            workload("Pod", "fine.pod", fine)]))
    assert run.status == 1 and "--allow-refused" in run.log and "never used" not in run.log
    assert sorted(REFUSED.findall(run.log)) == sorted(
        [*map(str.lower, KINDS), "no-room-or-scc", "no-account", "level", "s" * 53, "copied"])
    assert run.log.count("fix: remove it, and the SCC sets an id") == 10
    assert 'serviceaccount "absent" not found' in run.log and "violates PodSecurity" in run.log
    assert (davit.folder / "out/objects.yaml").exists()


def test_a_refusal_can_be_allowed_an_unused_cluster_is_named_and_a_server_has_its_own_sccs(davit):
    left = davit.write(workload("Deployment", "web", privileged()["spec"], "default"))
    result = davit("exec", "--openshift", "--manifests", left, "--allow-refused", "--", "true")
    assert result.returncode == 0 and "never used the cluster" in result.stderr
    result = davit("exec", "--openshift", "--apiserver", apiserver("1.29"), "--controllers=none",
                   "--", "kubectl", "get", "scc", "-o", "json")
    sccs = {each["metadata"]["name"]: each for each in json.loads(result.stdout)["items"]}
    assert result.returncode == 0 and "left 0 workloads" in result.stderr
    assert len(sccs) == 10 and "restricted-v3" not in sccs
    assert {"csi", "image"} & set(sccs["restricted-v2"]["volumes"]) == {"csi"}


def make_spec(chance):
    def some(rate, **choices):
        return {key: chance.choice(values) for key, values in choices.items()
                if chance.random() < rate}

    ids = [0, 1001, 1000000000]
    levels = [{"level": "s0:c1,c0"}, {"type": "spc_t"}]
    containers = [{"name": f"c{number}", "image": "i", "securityContext": some(
        0.07, runAsUser=ids, privileged=[True], seLinuxOptions=levels,
        capabilities=[{"add": ["NET_ADMIN", "NET_BIND_SERVICE", "CHOWN"]}],
        seccompProfile=[{"type": "Unconfined"}]),
        **some(0.15, ports=[[{"containerPort": 80 + number}],
                            [{"containerPort": 80 + number, "hostPort": 80 + number}]])}
        for number in range(chance.randint(1, 2))]
    return {"containers": containers, "serviceAccountName": chance.choice(ACCOUNTS),
            "securityContext": some(0.15, runAsUser=ids, fsGroup=ids, seLinuxOptions=levels[:1]),
            **some(0.07, hostNetwork=[True], hostPID=[True], automountServiceAccountToken=[True]),
            **some(0.3, volumes=[[{"name": "v", **source}] for source in (
                {}, {"hostPath": {"path": "/"}}, {"configMap": {"name": "m"}})])}


def surroundings(namespace, **annotations):
    quiet = scc(f"quiet-{namespace}", volumes=["emptyDir"], fsGroup={"type": "RunAsAny"},
                users=[f"system:serviceaccount:{namespace}:quiet"], seccompProfiles=["*"],
                **dict.fromkeys(["allowHostDirVolumePlugin", "allowHostIPC", "allowHostNetwork",
                                 "allowHostPID", "allowHostPorts", "allowPrivilegedContainer",
                                 "readOnlyRootFilesystem"], False))
    return [plain("Namespace", namespace, metadata={"annotations": annotations}), quiet,
            plain("ServiceAccount", "plain", namespace), plain("ServiceAccount", "any", namespace),
            plain("ServiceAccount", "quiet", namespace, automountServiceAccountToken=False),
            {**plain("RoleBinding", "any", namespace), "apiVersion": "rbac.authorization.k8s.io/v1",
             "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole",
                         "name": "system:openshift:scc:anyuid"},
             "subjects": [{"kind": "ServiceAccount", "name": "any"}]}]


def apply_fix(target, error):
    """Do what its first words say."""
    *steps, last = [int(step) if step.isdigit() else step
                    for step in re.findall(r"[^.\[\]]+", error["field"])]
    if error["fix"].startswith("remove seLinuxOptions"):
        *steps, last = steps
    parents = [target]
    for step in steps:
        parents.append(parents[-1][step])
    if "also hostNetwork" in error["fix"]:
        parents[-5].pop("hostNetwork", None)
    if error["fix"] == "set it to false":
        parents[-1][last] = False
    elif isinstance(last, int):
        del parents[-1][last]
    else:
        assert error["fix"].startswith("remove ")
        parents[-1].pop(last, None)


def find_admitted(run, namespace, objects):
    """The names of those that get a pod, when their real controllers try."""
    bare = [each for each in objects if each["kind"] == "Pod"]
    run("create", "-f", "-", input=as_list([each for each in objects if each not in bare]))
    run("create", "-n", namespace, "rolebinding", "dev", "--clusterrole=edit", "--user=dev")
    names = {each["metadata"]["name"] for each in objects}
    refused = set()
    for each in objects:
        name = each["metadata"]["name"]
        if each["kind"] == "CronJob":
            run("create", "-n", namespace, "job", name, f"--from=cronjob/{name}")
    for each in bare:
        try:
            run("create", "--as=dev", "-f", "-", input=json.dumps(each), stderr=subprocess.PIPE)
        except subprocess.CalledProcessError as failure:
            assert "security context constraint" in failure.stderr
            refused.add(each["metadata"]["name"])
            run("create", "-f", "-", input=json.dumps(each))

    def settled():
        items = json.loads(run("get", "-n", namespace, "pods,events", "-o", "json"))["items"]
        admitted = {each["metadata"]["labels"]["app"] for each in items if each["kind"] == "Pod"}
        refused.update(each["involvedObject"]["name"].split("-")[0] for each in items
                       if "security context constraint" in each.get("message", ""))
        return admitted | refused == names and [admitted - refused]
    return wait_for(settled, "a pod or a refusal for each")[0]


def test_admit_and_exec_agree_with_the_controllers_and_each_fix_works_elsewhere(davit):
    chance = random.Random(1)
    objects = [workload(KINDS[number % 8], f"w{number}", make_spec(chance), "a")
               for number in range(56)]
    for each in objects[1::16]:
        each["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "v"}, "spec": {
            "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}]
    results = admit(davit, *surroundings("a"), *objects)["workloads"]
    refused = {each["name"] for each in results if not each["admitted"]}
    assert 15 < len(refused) < 41

    fixed = []
    for given, result in zip(objects, results):
        for name in dict.fromkeys(error["scc"] for error in result["errors"]):
            mended = json.loads(json.dumps(given).replace(
                f'"{result["name"]}"', f'"f{len(fixed)}"'))
            mended["metadata"]["namespace"] = "b"
            for error in reversed([each for each in result["errors"] if each["scc"] == name]):
                apply_fix(mended, error)
            fixed.append(mended)

    with executing(davit) as run:
        run("create", "-f", "-", input=as_list([
            plain("Node", "n"), *surroundings("a"),
            *surroundings("b", **{UIDS: "1234560000/10000", LEVEL: "s0:c77,c5"})]))
        run("taint", "node", "n", "node.kubernetes.io/not-ready-")
        assert find_admitted(run, "a", objects) == {each["name"] for each in results} - refused
        assert len(find_admitted(run, "b", fixed)) == len(fixed) >= len(refused)
    assert set(REFUSED.findall(run.log)) == refused
