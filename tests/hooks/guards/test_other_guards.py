"""The guards other than SCCs, on a real server."""
import json
import os
import signal
import subprocess

import pytest

from guards import (ALL, CONFIGS, attempt, container_pod, csi_driver, csi_pod, deployment,
                    endpoint_slice, endpoints, grant, manifest, path_of, restriction, role_binding,
                    service)
from harness import apiserver, crd, nested, wait_for
from sccs import DEV, WAIVED, namespace
from webhooks import Caller

# Whoever has these has none of the rights that make an exception.
ORDINARY = grant("ordinary", ["", "apps", "discovery.k8s.io", "rbac.authorization.k8s.io"],
                 ["pods", "deployments", "services", "endpoints", "endpointslices", "rolebindings",
                  "clusterroles"], ["*"])


def apply(cluster, *objects, space="shop"):
    cluster.kubectl("apply", "-n", space, "-f", "-", input="\n".join(map(json.dumps, objects)))


@pytest.fixture(scope="module", params=["1.25", "1.34"])
def guarded(module_davit, request):
    cluster = module_davit.init(f"cluster-{request.param}")
    cluster.server = cluster.run(*ALL, nested("projectConfig.defaultNodeSelector", "tier=app"),
                                 words=["--apiserver", apiserver(request.param), *WAIVED],
                                 status=True)
    namespace(cluster, "shop")
    apply(cluster, *ORDINARY, csi_driver("safe", "restricted"),
          restriction("r", userrestriction={"users": ["ann"]}))
    wait_for(lambda: cluster.request("GET", "/api/v1/pods", headers=DEV)[0] == 200, "the role")
    cluster.controller_manager = apiserver(request.param).with_name("kube-controller-manager")
    yield cluster
    cluster.server.stop()


@pytest.mark.parametrize("good, bad, words", [
    (service("192.0.2.1"), service("192.0.2.200"), "externalIP is not allowed"),
    (endpoints("192.0.2.1"), endpoints("10.128.0.1"), "address 10.128.0.1 is not allowed"),
    (endpoint_slice("192.0.2.1"), endpoint_slice("10.128.0.1"), "10.128.0.1 is not allowed"),
    (container_pod(), container_pod(nodeSelector={"tier": "db"}), "conflicts with its project"),
    (container_pod(), container_pod(nodeSelector={"rack": "1"}), "prohibited by policy for your"),
    (container_pod("good.invalid/a"), container_pod("bad.invalid/a"), "image is prohibited"),
    (csi_pod("safe"), csi_pod("other"), "inline volume provided by CSIDriver other"),
    (deployment(csi_pod("safe")), deployment(csi_pod("other")), "inline volume"),
    (role_binding("User", "ann"), role_binding("User", "eve"), 'User "eve" are not allowed'),
], ids=lambda value: value["kind"] if isinstance(value, dict) else "")
def test_each_guard_allows_and_refuses(guarded, good, bad, words):
    assert attempt(guarded, good)["kind"] == good["kind"]
    assert words in attempt(guarded, bad)


@pytest.mark.parametrize("spec, words", [
    ({}, "exactly one of"),
    ({"userrestriction": {"users": ["a"]}, "grouprestriction": {"groups": ["g"]}}, "exactly one"),
    ({"userrestriction": {"users": []}}, "spec.userrestriction: Required value"),
    ({"grouprestriction": {"labels": [{"matchExpressions": [{"key": "a"}]}]}}, "labels[0]"),
])
def test_a_restriction_that_could_never_match_is_not_stored(guarded, spec, words):
    assert words in attempt(guarded, restriction("new", **spec), user=None)


def test_a_deadline_that_another_webhook_has_raised_is_refused(guarded):
    pod = container_pod(restartPolicy="Never", nodeSelector={"tier": "app"})
    for seconds in (600, 601):
        pod["spec"]["activeDeadlineSeconds"] = seconds
        _, response = Caller(guarded).call("/validate", {"request": {
            "uid": "u", "operation": "CREATE", "resource": {"resource": "pods"}, "object": pod,
            "namespace": "shop", "userInfo": {"username": "dev"}}})
        assert response["allowed"] == (seconds == 600)


def test_an_admin_has_the_rights_that_make_exceptions(guarded):
    for body in (service("192.0.2.200"), endpoints("10.128.0.1"),
                 container_pod(nodeSelector={"rack": "1"})):
        assert attempt(guarded, body, user=None)["kind"] == body["kind"]


def test_the_changes_of_all_guards_reach_a_pod_and_a_new_limit_range_counts_at_once(guarded):
    pod = container_pod(resources={"limits": {"memory": "1Gi"}}, restartPolicy="Never")
    namespace(guarded, "sized")
    spec = attempt(guarded, pod, "sized")["spec"]
    assert (spec["nodeSelector"], spec["activeDeadlineSeconds"]) == ({"tier": "app"}, 600)
    assert spec["containers"][0]["resources"] == {"limits": {"cpu": "2", "memory": "1Gi"},
                                                  "requests": {"cpu": "500m", "memory": "512Mi"}}
    apply(guarded, manifest("v1", "LimitRange", spec={"limits": [
        {"type": "Container", "min": {"cpu": "1"}}]}), space="sized")
    assert attempt(guarded, pod, "sized")["spec"]["containers"][0]["resources"]["requests"][
        "cpu"] == "1"


def test_an_update_is_judged_only_on_what_it_adds(guarded):
    namespace(guarded, "updates")
    binding, points = role_binding("User", "eve"), endpoints("10.128.0.1")
    apply(guarded, binding, points, space="updates")
    apply(guarded, restriction("r", userrestriction={"users": ["ann"]}), space="updates")

    def patch(body, **change):
        return guarded.request("PATCH", f"{path_of(body, 'updates')}/x", change, headers=DEV)[0]

    assert patch(points, metadata={"labels": {"a": "b"}}) == 200
    assert patch(points, subsets=endpoints("10.128.0.2")["subsets"]) == 403
    for name, status in (("ann", 200), ("bob", 403)):
        assert patch(binding,
                     subjects=[*binding["subjects"], {"kind": "User", "name": name}]) == status


def test_groups_are_read_where_that_api_is_served(guarded):
    namespace(guarded, "teams")
    apply(guarded, restriction("r", userrestriction={"groups": ["team"]}), space="teams")
    assert "not allowed" in attempt(guarded, role_binding("User", "bob"), "teams")
    apply(guarded, crd("groups.user.openshift.io", "Group", "Cluster"))
    guarded.kubectl("wait", "--for=condition=established", "crd/groups.user.openshift.io")
    guarded.create("/apis/user.openshift.io/v1/groups",
                   manifest("user.openshift.io/v1", "Group", "team", users=["bob"]))
    assert attempt(guarded, role_binding("User", "bob"), "teams")["kind"] == "RoleBinding"


def test_status_lists_the_guards(guarded):
    states = {guard["name"]: guard["state"] for guard in guarded.server.snapshot()["guards"]}
    assert {name for name in states if states[name] == "on"} == {
        *CONFIGS, "ValidateRoleBindingRestriction", "DefaultRoute", "ValidateRoute", "ServiceCA",
        "LocalAPIServices", "DenyDeleteClusterConfiguration", "DenyDeleteClusterOperators",
        "DenyDeleteClusterNamespaces"}
    assert states["SecurityContextConstraint"] == "waived"
    text = guarded.davit("status", env=guarded.server.env).stdout
    assert ["Scope", "off"] in [line.split()[:2] for line in text.splitlines()]


def test_what_no_guard_wants_goes_on_while_davit_is_stalled(guarded):
    os.kill(guarded.server.process.pid, signal.SIGSTOP)
    try:
        assert attempt(guarded, manifest("v1", "ConfigMap"), user=None)["kind"] == "ConfigMap"
    finally:
        os.kill(guarded.server.process.pid, signal.SIGCONT)


def test_a_service_in_a_restricted_range_gets_its_slice(guarded, davit):
    namespace(guarded, "sliced")
    with open(davit.folder / "controllers.log", "w") as log:
        davit.adopt(subprocess.Popen(
            [guarded.controller_manager, "--kubeconfig", guarded.kubeconfig, "--secure-port=0",
             "--leader-elect=false", "--use-service-account-credentials",
             "--controllers=endpoint,endpointslice,endpointslicemirroring"],
            env=davit.env, stderr=log))
    pod = {**container_pod(nodeName="n"), "metadata": {"name": "x", "labels": {"app": "x"}}}
    node = manifest("v1", "Node", "n", {"labels": {"tier": "app"}})
    apply(guarded, node, pod, service(selector={"app": "x"}),
          *({**each, "metadata": {"name": "mirrored"}}
            for each in (service(), endpoints("10.128.0.8"))), space="sliced")
    guarded.change("PATCH", f"{path_of(pod, 'sliced')}/x/status",
                   {"status": {"podIP": "10.128.0.7", "podIPs": [{"ip": "10.128.0.7"}]}})
    for path, addresses in ((path_of(endpoint_slice(""), "sliced"), ["10.128.0.7", "10.128.0.8"]),
                            (f"{path_of(endpoints(''), 'sliced')}/x", ["10.128.0.7"])):
        wait_for(lambda: all(address in guarded.request("GET", path, raw=True)[1]
                             for address in addresses), path)
