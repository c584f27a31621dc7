"""kube-controller-manager and kube-scheduler, as children."""
import json
import os
import re
import signal
import subprocess

import pytest

import quotas
import sccs
from cluster_commands import assert_nothing_is_left, succeed
from harness import FORCED_ON, apiserver, arguments, is_running, nested, plugins, wait_for
from users import User, deployment

COMPANIONS = ["kube-controller-manager", "kube-scheduler"]
BOTH = ["--controllers", "all", "--scheduler"]
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
SHORT_LEASE = {"leader-elect-lease-duration": ["6s"], "leader-elect-renew-deadline": ["4s"],
               "leader-elect-retry-period": ["500ms"]}


def tuned(controllers=None, scheduler=None):
    return {"kubernetesMasterConfig": {"controllerArguments": controllers or {},
                                       "schedulerArguments": scheduler or {}}}


def items(cluster, path):
    return cluster.request("GET", path)[1]["items"]


def assert_a_deployment_is_scheduled(cluster, name):
    resources = {"cpu": "4", "memory": "4Gi", "pods": "10"}
    cluster.create("/api/v1/nodes", {
        "metadata": {"name": name, "labels": {"name": name}},
        "status": {"capacity": resources, "allocatable": resources,
                   "conditions": [{"type": "Ready", "status": "True"}]}})
    wanted = deployment(name)
    wanted["spec"]["template"]["spec"].update(nodeSelector={"name": name},
                                              tolerations=[{"operator": "Exists"}])
    cluster.create("/apis/apps/v1/namespaces/default/deployments", wanted)
    wait_for(lambda: items(cluster, f"/api/v1/pods?fieldSelector=spec.nodeName={name}"), "binding")


def test_an_editor_deploys_under_sccs_and_a_quota(cluster, davit):
    server = cluster.run(plugins({"SecurityContextConstraint": FORCED_ON}),
                         words=["--controllers", "all"])
    assert cluster.request("GET", "/api/v1/namespaces/default/serviceaccounts/default")[0] == 200
    assert "deployments" in json.dumps(cluster.request("GET", f"{sccs.RBAC}/clusterroles/admin")[1])
    pods = quotas.namespace(cluster, "web", "blue")
    quotas.create(cluster, "blue", {"pods": "2"})
    ann = User(davit, "--dir", cluster.folder, "--user", "ann", "--group", "dev")
    assert 'User "ann" cannot list' in ann("-n", "web", "get", "pods", check=False).stderr
    cluster.kubectl("-n", "web", "create", "rolebinding", "e", "--clusterrole=edit", "--group=dev")
    wait_for(lambda: ann("-n", "web", "get", "pods", check=False).returncode == 0, "the binding")
    for forbidden in (["get", "nodes"], ["-n", "kube-system", "get", "secrets"],
                      ["-n", "web", "create", "rolebinding", "a", "--clusterrole=admin"]):
        assert "forbidden" in ann(*forbidden, check=False).stderr

    def await_event(text):
        return wait_for(lambda: [event["involvedObject"]["kind"] for event in items(
            cluster, "/api/v1/namespaces/web/events") if text in event["message"]], text)

    ann("-n", "web", "create", "-f-", input=json.dumps(deployment("root", 1, {"runAsUser": 0})))
    assert set(await_event(sccs.REFUSAL)) == {"ReplicaSet"}
    ann("-n", "web", "create", "-f-", input=json.dumps(deployment("plain", 3)))
    assert set(await_event("exceeded quota: blue")) == {"ReplicaSet"}
    wait_for(lambda: len(items(cluster, pods)) == 2, "the pods")
    assert [(pod["metadata"]["labels"]["app"], pod["metadata"]["annotations"]["openshift.io/scc"])
            for pod in items(cluster, pods)] == [("plain", "restricted-v2")] * 2

    cluster.kubectl("delete", "namespace", "web")
    wait_for(lambda: (quotas.used(cluster, "blue") or {"pods": "0"})["pods"] == "0", "the release")
    assert [child["restarts"] for child in server.snapshot()["children"]] == [0, 0, 0]


@pytest.mark.parametrize("version", ["1.25", "1.34"])
def test_each_survives_a_kill_and_none_outlives_davit(cluster, davit, version):
    server = cluster.run(tuned(SHORT_LEASE, SHORT_LEASE),
                         words=[*BOTH, "--apiserver", apiserver(version)])
    assert [child["name"] for child in server.snapshot()["children"]] == [
        "etcd", "kube-apiserver", *COMPANIONS]
    sockets = subprocess.run(["ss", "-Hltnp"], env=davit.env, capture_output=True, text=True).stdout
    for name in COMPANIONS:
        old = server.pid(name)
        assert os.readlink(f"/proc/{old}/exe") == str(apiserver(version).with_name(name).resolve())
        (address,) = [line.split()[3] for line in sockets.splitlines() if f"pid={old}," in line]
        assert address.startswith("127.0.0.1:")
        wait_for(lambda: cluster.request("GET", f"{LEASES}/{name}")[0] == 200, "its election")
        holder = cluster.request("GET", f"{LEASES}/{name}")[1]["spec"]["holderIdentity"]
        with server.recovering():
            os.kill(old, signal.SIGKILL)
        assert server.pid(name) != old
        assert name == "kube-scheduler" or holder != cluster.request(
            "GET", f"{LEASES}/{name}")[1]["spec"]["holderIdentity"], "ready means at work"
    assert_a_deployment_is_scheduled(cluster, "after")
    server.process.kill()
    wait_for(lambda: not any(map(is_running, server.children)), "the children's end")


def test_order_identity_and_reloads(cluster, davit):
    audit = nested("auditConfig", {"enabled": True, "auditFilePath": str(davit.folder / "audit")})
    overlay, flags = davit.write(tuned(SHORT_LEASE)), davit.write(arguments(event_ttl="2h"))
    server = cluster.run(audit, overlay, flags, words=BOTH, status=True)
    assert re.findall(r'davit_server_info{server="(.*)",version="v1.34', server.status(
        "/metrics")[1]) == ["kube-apiserver", *COMPANIONS]
    assert_a_deployment_is_scheduled(cluster, "first")
    events = [json.loads(line) for line in (davit.folder / "audit").read_text().splitlines()[:-1]]
    users = {event["user"]["username"]: event["user"]["groups"] for event in events
             if event.get("userAgent", "").startswith(tuple(COMPANIONS))}
    assert {"system:kube-controller-manager", "system:kube-scheduler",
            "system:serviceaccount:kube-system:replicaset-controller"} <= set(users)
    assert not [name for name, groups in users.items() if "system:masters" in groups]

    names = ["kube-apiserver", *COMPANIONS]
    before = [server.pid(name) for name in names]
    davit.write(tuned({**SHORT_LEASE, "concurrent-deployment-syncs": ["2"]}), overlay.name)
    assert server.reload()["result"] == "applied"
    assert [server.pid(name) == pid for name, pid in zip(names, before)] == [True, False, True]
    davit.write(tuned({"leader-elect-lease-duration": ["1s"]}), overlay.name)
    assert server.reload()["result"] == "rolled-back"
    assert server.pid("kube-apiserver") == before[0]

    # The new kube-apiserver stands still until the controller manager has lost its Lease.
    davit.write(tuned({**SHORT_LEASE, "concurrent-deployment-syncs": ["2"]}), overlay.name)
    davit.write(arguments(event_ttl="3h"), flags.name)
    restarts = server.metric("davit_child_restarts_total", COMPANIONS[0])
    with server.recovering():
        server.process.send_signal(signal.SIGHUP)
        server.wait_for_log("started kube-apiserver", 2)
        os.kill(server.pid("kube-apiserver"), signal.SIGSTOP)
        wait_for(lambda: re.search("manager exited.*, as a reload took", server.log), "its exit")
        assert server.metric("davit_child_restarts_total", COMPANIONS[0]) == restarts
        os.kill(server.pid("kube-apiserver"), signal.SIGCONT)

    server.stop()
    server.assert_nothing_is_left()
    assert re.findall(r"davit: stopping (\S+)", server.log)[-4:] == [
        *reversed(COMPANIONS), "kube-apiserver", "etcd"]


def test_they_work_behind_the_front_door(cluster):
    server = cluster.run(words=[*BOTH, "--front-door"])
    assert_a_deployment_is_scheduled(cluster, "behind")
    server.stop()
    server.assert_nothing_is_left()


@pytest.mark.parametrize("controllers, account", [("all", "default"), ("namespace", "")])
def test_a_test_cluster_has_service_accounts_with_their_controller(davit, controllers, account):
    assert succeed(davit, "exec", "--controllers", controllers, "--", "kubectl", "run", "p",
                   "--image=image", "-o", "jsonpath={.spec.serviceAccountName}") == account
    assert_nothing_is_left(davit)
