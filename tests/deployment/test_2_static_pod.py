"""The image and the static pod under a real kubelet. Each test goes on from the one before."""
import json

import yaml

import kubelets
from harness import wait_for

KUBECTL = "kubectl --kubeconfig /etc/davit/admin.kubeconfig"
# It is on its own, as a control plane's is at first. The read-only port shows its view of the pod.
KUBELET = {
    **kubelets.CONFINED,
    "staticPodPath": "/etc/kubernetes/manifests", "address": "127.0.0.1", "readOnlyPort": 10255,
    "authentication": {"webhook": {"enabled": False}}, "authorization": {"mode": "AlwaysAllow"}}


def container(machine):
    reply = machine.run("curl -sf http://127.0.0.1:10255/pods", check=False).stdout
    pods = json.loads(reply or "{}").get("items") or [{}]
    return pods[0].get("status", {}).get("containerStatuses", [{}])[0]


def status(machine):
    return json.loads(machine.run("davit status -o json", check=False).stdout or "{}")


def test_the_pod_starts_and_passes_its_probes(machine, image):
    kubelets.start_containerd(machine)
    machine.write("/etc/kubernetes/kubelet.yaml", yaml.safe_dump(KUBELET))
    machine("apt install ./build/release/davit_*.deb; systemctl disable --now davit;"
            "rm -rf /etc/davit /var/lib/davit; mkdir /etc/kubernetes/manifests;"
            "systemd-run -u kubelet /usr/local/lib/davit/1.34/kubelet"
            " --config /etc/kubernetes/kubelet.yaml")
    machine.follow("deploy.md", "Start the pod")
    wait_for(lambda: container(machine).get("ready"), "the readiness probe")
    machine(f"{KUBECTL} create configmap kept")
    assert container(machine)["restartCount"] == 0 and status(machine)["pid"] == 1


def test_an_edit_of_the_config_is_applied_inside_the_container(machine):
    machine("sed -i '/apiServerArguments:/a\\    runtime-config: [batch/v1=false]'"
            " /etc/davit/master-config.yaml")
    wait_for(lambda: (now := status(machine)).get("ready") and now["lastReload"], "the reload")
    assert status(machine)["lastReload"]["result"] == "applied"
    assert "batch/v1" not in machine(f"{KUBECTL} api-versions")
    assert container(machine)["restartCount"] == 0


def test_a_killed_davit_is_restarted_on_its_data(machine):
    machine("pkill -KILL -u 65532 -x davit")
    wait_for(lambda: (now := container(machine))["restartCount"] == 1 and now["ready"], "a restart")
    machine(f"{KUBECTL} get configmap kept")


def test_a_stop_is_graceful(machine):
    machine("ln /var/log/pods/kube-system_davit-*/davit/1.log /var/log/last.log;"
            "rm /etc/kubernetes/manifests/davit.yaml")
    wait_for(lambda: not machine.passes("pgrep -u 65532 -x davit"), "the pod to end")
    log = machine("cat /var/log/last.log")
    assert "got SIGTERM" in log and log.endswith("davit: stopped") and "killing" not in log
