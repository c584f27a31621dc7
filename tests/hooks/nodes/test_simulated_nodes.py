"""Simulated nodes, under the real scheduler, controllers, kubectl and Helm."""
import json
import socket
import subprocess
from pathlib import Path

import pytest

from cluster_commands import as_list, executing, plain, succeed
from harness import BINARIES, arguments, dead_webhook, wait_for
from sccs import pod, workload

CHART = Path(__file__).parent / "chart"
FINE = pod()["spec"]


class Project:
    """A namespace of the shared cluster."""

    def __init__(self, davit, name):
        self.davit, self.name = davit, name
        self.run("kubectl", "create", "namespace", name)
        wait_for(lambda: self.run("kubectl", "get", "sa/default", status=None), "the account")

    def run(self, program, *words, status=0, **options):
        result = subprocess.run(
            [BINARIES / program, "--kubeconfig", self.davit.folder / "kubeconfig", "-n", self.name,
             *map(str, words)], env=self.davit.env, text=True, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, timeout=200, **options)
        assert status in (None, result.returncode), result.stdout
        return result.stdout if status is not None else result.returncode == 0

    def create(self, *objects):
        self.run("kubectl", "create", "-f", "-", input=as_list(objects))

    def get(self, *words):
        return json.loads(self.run("kubectl", "get", "-o", "json", *words))

    def await_ready(self, name, truth=True):
        self.run("kubectl", "wait", f"pod/{name}", f"--for=condition=Ready={truth}",
                 "--timeout=120s")


@pytest.fixture(scope="module")
def shared(module_davit):
    succeed(module_davit, "up", "--strict", "--openshift", "--kubeconfig", "kubeconfig")
    return module_davit


@pytest.fixture
def project(shared, request):
    return Project(shared, request.node.name.replace("_", "-")[:40].strip("-"))


def test_a_chart_is_installed_upgraded_rolled_back_and_removed(project):
    def images():
        return [each["status"]["containerStatuses"][0]["image"]
                for each in project.get("pods", "-l", "app=shop")["items"]]

    project.run("helm", "install", "shop", CHART, "--wait")
    assert images() == ["shop:1"] * 2
    assert project.get("job/migrate")["status"]["succeeded"] == 1
    assert project.get("route/shop")["status"]["ingress"][0]["conditions"][0]["status"] == "True"
    assert project.get("svc/shop")["status"]["loadBalancer"]["ingress"][0]["ip"]
    wait_for(lambda: len({each["addresses"][0] for item in project.get("endpointslices")["items"]
                          for each in item["endpoints"]}) == 2, "two addresses")
    project.run("helm", "upgrade", "shop", CHART, "--wait", "--set", "image=shop:2,replicas=3")
    assert images() == ["shop:2"] * 3
    route = project.get("route/shop")
    host = route["spec"].pop("host")
    project.run("kubectl", "replace", "-f", "-", input=json.dumps(route))
    assert project.get("route/shop")["spec"]["host"] == host
    project.run("helm", "rollback", "shop", "--wait")
    wait_for(lambda: images() == ["shop:1"] * 2, "the old pods")

    assert "job check failed" in project.run("helm", "test", "shop", status=1)
    tests = project.get("pods", "-l", "job-name=check")["items"]
    assert "runs no container" in tests[0]["status"]["message"]

    project.run("helm", "uninstall", "shop", "--wait")
    wait_for(lambda: images() == [], "the pods' end")
    assert len(project.get("pv")["items"]) == 3
    project.run("kubectl", "delete", "pvc", "--all")
    wait_for(lambda: not project.get("pv")["items"], "the volumes' end")


def test_a_drain_obeys_a_disruption_budget(project):
    nodes = project.get("nodes")["items"]
    assert len({each["metadata"]["labels"]["topology.kubernetes.io/zone"] for each in nodes}) == 3
    project.create(workload("Deployment", "web", FINE))
    project.run("kubectl", "create", "pdb", "web", "--selector=app=web", "--min-available=1")
    project.run("kubectl", "rollout", "status", "deployment/web")
    node = project.get("pods")["items"][0]["spec"]["nodeName"]
    drain = ["kubectl", "drain", node, "--pod-selector=app=web"]
    assert "disruption budget" in project.run(*drain, "--timeout=1s", status=1)
    project.run("kubectl", "scale", "deployment/web", "--replicas=2")
    project.run("kubectl", "wait", "pdb/web", "--for=jsonpath={.status.disruptionsAllowed}=1")
    project.run(*drain)
    project.run("kubectl", "rollout", "status", "deployment/web")
    assert node not in [each["spec"]["nodeName"] for each in project.get("pods")["items"]]
    project.run("kubectl", "uncordon", node)


def test_a_pod_waits_for_its_secret_and_its_gate_and_then_obeys_the_test(project):
    def patch_status(status):
        project.run("kubectl", "patch", "pod/p", "--subresource=status", "-p",
                    json.dumps({"status": status}))

    waiting = pod(readinessGates=[{"conditionType": "gate"}])
    waiting["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": "late"}}]
    project.create(waiting)
    event, = wait_for(lambda: project.get("events", "--field-selector=reason=Failed")["items"],
                      "the event")
    assert event["message"].startswith('Error: secret "late" not found; no Job')
    project.create(plain("Secret", "late"))
    project.run("kubectl", "wait", "pod/p", "--for=condition=ContainersReady")
    project.await_ready("p", False)
    patch_status({"conditions": [{"type": "gate", "status": "True"}]})
    project.await_ready("p")
    project.run("kubectl", "annotate", "pod/p", "davit-simulate=crash")
    project.await_ready("p", False)
    project.run("kubectl", "annotate", "pod/p", "davit-simulate-")
    project.await_ready("p")

    patch_status({"conditions": [{"type": "Ready", "status": "False", "reason": "Mine"}]})
    project.create(pod("later"))
    project.await_ready("later")
    assert "Mine" in project.run("kubectl", "get", "pod/p", "-o", "yaml")
    project.run("kubectl", "delete", "pod/p")


def test_nothing_answers_at_what_is_simulated_but_loopback_is_reached(project):
    def webhook(service):
        return {"apiVersion": "admissionregistration.k8s.io/v1",
                "kind": "ValidatingWebhookConfiguration", "metadata": {"name": service},
                "webhooks": [{
                    "name": "a.example.com", "admissionReviewVersions": ["v1"],
                    "sideEffects": "None", "objectSelector": {"matchLabels": {"call": service}},
                    "clientConfig": {"service": {"namespace": project.name, "name": service,
                                                 "port": listener.getsockname()[1]}},
                    "timeoutSeconds": 1, "rules": [{
                        "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
                        "resources": ["configmaps"]}]}]}

    def refusal(service):
        called = json.dumps(plain("ConfigMap", "x", metadata={"labels": {"call": service}}))
        words = ["kubectl", "create", "--dry-run=server", "-f", "-"]
        wait_for(lambda: not project.run(*words, input=called, status=None), "the webhook")
        return project.run(*words, input=called, status=1)

    project.create(workload("Pod", "web", FINE))
    project.await_ready("web")
    assert "no container runs" in project.run("kubectl", "logs", "web", status=1)
    assert "no container runs" in project.run("kubectl", "exec", "web", "--", "ls", status=1)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ports = [{"port": listener.getsockname()[1]}]
        project.create(
            plain("Service", "pods", spec={"selector": {"app": "web"}, "ports": ports}),
            plain("Service", "local", spec={"type": "ExternalName", "externalName": "localhost"}),
            plain("Service", "named", spec={"type": "ExternalName", "externalName": "a.invalid"}),
            *map(webhook, ["pods", "local", "named"]))
        assert "nothing answers at a pod or its Service" in refusal("pods")
        assert "looks up no name" in refusal("named")
        refusal("local")
        listener.settimeout(60)
        with listener.accept()[0] as connection:
            assert connection.recv(1) == b"\x16"  # a TLS handshake


def test_a_failed_command_gets_the_cause_for_each_workload(davit):
    needy = pod()["spec"]
    needy["containers"][0]["envFrom"] = [{"configMapRef": {"name": "absent"}}]
    claim = {"storageClassName": "absent", "accessModes": ["ReadWriteOnce"],
             "resources": {"requests": {"storage": "1"}}}
    with executing(davit, "--nodes", 1, status=3) as run:
        run("create", "-f", "-", input=as_list([
            workload("DaemonSet", "fine", FINE), workload("Job", "done", FINE),
            workload("Deployment", "root", pod(context={"runAsUser": 0})["spec"]),
            workload("StatefulSet", "picky", {**FINE, "nodeSelector": {"a": "b"}}),
            workload("Job", "needy", needy), plain("PersistentVolumeClaim", "odd", spec=claim)]))
        run("wait", "--for=condition=Complete", "job/done", "--timeout=120s")
        run("rollout", "status", "daemonset/fine")
        for reason in ("FailedCreate", "FailedScheduling", "ProvisioningFailed", "Failed"):
            wait_for(lambda: run("get", "events", "-o", "name",
                                 f"--field-selector=reason={reason}"), reason)
        run("wait", "--for=condition=Ready=false", "pod", "-l", "app=needy")
    assert run.status == 3 and "3 pods were simulated" in run.log
    causes = sorted(line.split(": ")[2].split()[1] + " " + line.split(": ")[3]
                    for line in run.log.splitlines() if " is not ready: " in line)
    assert causes == ["needy waiting", "odd unbound", "picky unschedulable", "root refused"]
    assert "fix: remove it" in run.log and "the command passed" not in run.log


def test_nodes_are_only_for_test_clusters_that_can_have_them(davit):
    assert davit("run", "-c", "unread", "--nodes", 1).returncode == 2
    assert "from 0 to 1000" in davit("exec", "--nodes", 1001, "--", "true").stderr
    egress = davit.write(arguments(egress_selector_config_file=[str(davit.write({}))]))
    result = davit("exec", "--nodes", 1, "-c", egress, "--", "true")
    assert result.returncode == 1 and "add --nodes 0" in result.stderr


def test_a_command_that_passes_is_told_what_is_stuck_and_a_simulated_webhook_refuses_nothing(davit):
    def route(name):
        return {"apiVersion": "route.openshift.io/v1", "kind": "Route", "metadata": {"name": name},
                "spec": {"host": "one.example", "to": {"kind": "Service", "name": "web"}}}

    injector = dead_webhook("", "pods")
    injector["webhooks"][0]["clientConfig"]["service"] = {"namespace": "default", "name": "web"}
    with executing(davit) as run:
        run("create", "-f", "-", input=as_list([
            route("first"), route("second"),
            plain("Service", "web", spec={"ports": [{"port": 443}]}),
            workload("Pod", "picky", {**FINE, "nodeSelector": {"a": "b"}})]))
        run("wait", "pod/picky", "--for=condition=PodScheduled=false")
        wait_for(lambda: "HostAlreadyClaimed" in run("get", "route/second", "-o", "json"), "it")
        run("create", "-f", "-", input=json.dumps({
            **injector, "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration"}))
        with pytest.raises(subprocess.CalledProcessError):
            wait_for(lambda: not run("run", "p", "--image=i", "--dry-run=server"), "the webhook")
    assert run.status == 0 and "judged no further" in run.log
    assert "Pod picky in namespace default is not ready: unschedulable" in run.log
    assert "Route second in namespace default is not ready: rejected" in run.log
