"""A real kubelet that joins the service by the manual. Each test goes on from the one before."""
import json

import yaml

import kubelets
from harness import wait_for

KUBECTL = "kubectl --kubeconfig /etc/davit/admin.kubeconfig"
FINISH = "davit init /etc/davit --rotate-authorities finish"
# It gives the only pod a spare interface, as the other plugins change the kernel's settings.
NETWORK = {"cniVersion": "0.4.0", "name": "pods", "plugins": [{
    "type": "host-device", "device": "pod0",
    "ipam": {"type": "static", "addresses": [{"address": "198.51.100.2/24"}]}}]}
POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [{
    "name": "web", "image": "localhost/pause:latest", "imagePullPolicy": "Never",
    "command": ["sh", "-c", "id -u; grep CapBnd /proc/self/status; exec sleep infinity"]}]}}


def get(machine, words):
    return json.loads(machine.run(f"{KUBECTL} get -o json {words}", check=False).stdout or "{}")


def readiness(machine):
    conditions = get(machine, "node worker-1").get("status", {}).get("conditions", [])
    return next((each for each in conditions if each["type"] == "Ready"), {})


def logs(machine):
    return machine.run(f"{KUBECTL} -n shop logs web", check=False).stdout.split()


def await_heartbeat(machine):
    def renewal():
        return get(machine, "-n kube-node-lease lease worker-1").get("spec", {}).get("renewTime")

    before = wait_for(renewal, "the node's Lease")
    wait_for(lambda: (renewal() or "") > before, "the kubelet to renew it")


def reload(machine):
    def status():
        return json.loads(machine.run("davit status -o json", check=False).stdout)

    before = status()["children"][1]["pid"]
    machine("systemctl reload davit")
    wait_for(lambda: (now := status())["ready"] and now["children"][1]["pid"] != before, "a reload")
    assert status()["lastReload"]["result"] == "applied"


def test_a_kubelet_joins(machine, image):
    machine("systemctl stop kubelet davit || true; rm -rf /etc/davit /var/lib/davit;"
            "ip address add 192.0.2.21/24 dev eth0; ip link add pod0 type veth peer pod0-nowhere;"
            "ln -sf /usr/local/lib/davit/1.34/kubelet /usr/local/bin")
    machine.write("/etc/cni/net.d/pods.conflist", json.dumps(NETWORK))
    machine.write("/etc/kubernetes/own/confined.conf", yaml.safe_dump(kubelets.CONFINED))
    machine.write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--config-dir=/etc/kubernetes/own\n")
    machine.write("/etc/default/davit", "DAVIT_CONTROLLERS=all\nDAVIT_SCHEDULER=true\n")
    kubelets.start_containerd(machine)
    machine.follow("deploy.md", "Install and start")
    machine.follow("controllers.md", "Adding a worker")
    wait_for(lambda: readiness(machine).get("status") == "True", "the node")
    assert not machine.passes("runuser -u davit -- cat /etc/davit/pki/ca.key")


def test_it_runs_a_pod_under_its_scc_and_serves_its_logs(machine):
    machine.write("/srv/pod.json", json.dumps(POD))
    machine(f"{KUBECTL} create namespace shop;"
            f"{KUBECTL} -n shop create rolebinding ann --clusterrole=edit --user=ann")
    wait_for(lambda: machine.passes(f"{KUBECTL} -n shop --as ann create -f /srv/pod.json"), "a pod")
    wait_for(lambda: len(logs(machine)) == 3, "its logs")
    ranges = get(machine, "namespace shop")["metadata"]["annotations"]
    first_user = ranges["openshift.io/sa.scc.uid-range"].partition("/")[0]
    assert logs(machine) == [first_user, "CapBnd:", "0000000000000000"]
    assert get(machine, "-n shop pod web")["metadata"]["annotations"][
        "openshift.io/scc"] == "restricted-v2"
    assert machine(f"{KUBECTL} -n shop exec web -- id -u") == first_user


def test_a_token_for_one_name_gets_no_certificate_for_another(machine):
    machine("cd /srv; davit node add worker-2 --address 192.0.2.22;"
            "openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout other.key"
            " -subj /O=system:nodes/CN=system:node:worker-1 -out other.csr")
    machine.write("/srv/csr.json", json.dumps({
        "apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest",
        "metadata": {"name": "other"}, "spec": {
            "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
            "usages": ["digital signature", "client auth"],
            "request": machine("base64 -w0 /srv/other.csr")}}))
    machine("kubectl --kubeconfig /srv/worker-2/bootstrap.kubeconfig create -f /srv/csr.json")
    status = wait_for(lambda: get(machine, "csr other").get("status"), "a decision")
    assert [each["type"] for each in status["conditions"]] == ["Denied"]
    assert "certificate" not in status
    machine("davit node remove worker-2")


def test_it_stays_ready_through_a_rotation(machine):
    def container():
        return get(machine, "-n shop pod web")["status"]["containerStatuses"][0]["containerID"]

    def assert_it_rides_out_a_reload():
        since = wait_for(lambda: (now := readiness(machine)).get("status") == "True"
                         and now["lastTransitionTime"], "the node")
        reload(machine)
        await_heartbeat(machine)
        wait_for(lambda: logs(machine), "the pod's logs")
        now = readiness(machine)
        assert (now["status"], now["lastTransitionTime"]) == ("True", since)

    before = container(), logs(machine)
    machine("davit init /etc/davit --rotate-authorities begin")
    assert_it_rides_out_a_reload()
    refused = machine.run(FINISH, check=False)
    assert refused.returncode == 1 and "node worker-1 would be cut off" in refused.stderr

    # This restarts the kubelet, and one that starts may call itself not ready for a moment.
    machine.follow("controllers.md", "Adding a worker")
    wait_for(lambda: machine.passes(FINISH), "the node's new certificates")
    assert_it_rides_out_a_reload()
    assert machine("grep -c BEGIN /etc/davit/pki/node-signer.crt") == "1"
    assert (container(), logs(machine)) == before
