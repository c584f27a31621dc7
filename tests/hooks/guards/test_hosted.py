"""Beside openshift-apiserver, HyperShift's operator and OpenShift's own service CA."""
import json
import tempfile
from pathlib import Path

import pytest

import hosted
import quotas
import sccs
from apiservices import APISERVICES
from guards import SCOPES, grant, manifest
from harness import FORCED_OFF, crd, plugins, wait_for
from namespaces import Namespace, reach

PROJECTS = "/apis/project.openshift.io/v1/projects"
ROUTES, STREAMS = "count/routes.route.openshift.io", "openshift.io/imagestreams"
LOCAL = {"version": "v1", "groupPriorityMinimum": 1000, "versionPriority": 100}


def namespace(cluster, name, team=""):
    """With the account that a controller manager would give it."""
    pods = quotas.namespace(cluster, name, team)
    cluster.create(f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})
    return pods


@pytest.fixture(scope="module")
def plane(module_davit):
    host = Namespace(module_davit, ["unshare", "--map-root-user", "--net"])
    inside = module_davit.init()
    cluster = reach(inside, host)
    with tempfile.TemporaryDirectory() as short, \
            hosted.AggregatedServer(cluster, Path(short, "proxy")) as cluster.aggregated:
        layers = hosted.hypershift_flags(module_davit, Path(short, "proxy")), module_davit.write({})
        cluster.overlay = layers[1]
        cluster.boot = lambda *words: inside.run(*layers, prefix=host.enter, words=words)
        cluster.server = cluster.boot()
        hosted.add_service(cluster)
        hosted.operate(cluster, hosted.KINDS)
        cluster.pods = namespace(cluster, "pods")
        wait_for(lambda: cluster.request("GET", PROJECTS)[0] == 200, "the aggregated server")
        yield cluster


def assert_the_apiservices_settle(cluster):
    def work():
        assert cluster.request("GET", f"{sccs.SCCS}/restricted-v2")[0] == 200
        assert sccs.verdict(cluster, cluster.pods, sccs.pod(), None) == "anyuid"

    versions = set()
    with hosted.repeating(work):
        for _ in range(8):
            hosted.operate(cluster)
            for group in hosted.SHARED_GROUPS:
                stored = cluster.request("GET", f"{APISERVICES}/v1.{group}.openshift.io")[1]
                assert stored["spec"] == {"group": f"{group}.openshift.io", **LOCAL}
                versions.add(stored["metadata"]["resourceVersion"])
    assert len(versions) <= 3 * len(hosted.SHARED_GROUPS)
    assert cluster.request("GET", f"{APISERVICES}/v1.apps.openshift.io")[1]["spec"]["service"]
    for loss in ("who-can", "scc-subject-review"):
        assert cluster.server.log.count(loss) == 1


def test_an_operator_that_comes_second_cannot_hide_the_crds(plane):
    assert_the_apiservices_settle(plane)


def test_a_project_is_open_to_its_own_namespaces_bindings_within_the_scopes(plane):
    def ask(method, name, user="ann", scope=None):
        return plane.request(method, f"{PROJECTS}/{name}".rstrip("/"), headers={
            "Impersonate-User": user, **({SCOPES: scope} if scope else {})})[0]

    for role, verbs in (("owner", ["get", "list", "delete"]), ("guest", ["get"])):
        plane.create(f"{sccs.RBAC}/clusterroles",
                     grant(role, ["project.openshift.io"], ["projects"], verbs)[0])
    for name in ("mine", "other"):
        namespace(plane, name)
    bindings = f"{sccs.RBAC}/namespaces/mine/rolebindings"
    for user, role in (("bob", "guest"), ("ann", "owner")):
        plane.create(bindings, {
            "metadata": {"name": user}, "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "User", "name": user}]})
    wait_for(lambda: ask("GET", "mine") == 200, "the binding")
    for status, *request in [
            (200, "DELETE", "mine"), (403, "PUT", "mine"), (403, "GET", "other"),
            (403, "DELETE", ""),
            (200, "GET", "mine", "bob"), (403, "DELETE", "mine", "bob"),
            (403, "GET", "mine", "eve"), (200, "GET", "mine", "ann", "role:guest:mine"),
            (403, "DELETE", "mine", "ann", "role:guest:mine"),
            (403, "GET", "mine", "ann", "role:guest:other"),
            (403, "GET", "mine", "ann", "user:info"),
            (403, "DELETE", "mine", "bob", "role:owner:mine")]:
        assert ask(*request) == status, request
    plane.change("DELETE", f"{bindings}/ann")
    wait_for(lambda: ask("GET", "mine") == 403, "the right to end")


def test_the_aggregated_servers_charges_stay_until_their_objects_are_counted(plane):
    def charge():
        stored = plane.request("GET", f"{quotas.QUOTAS}/shop")[1]
        for each in (stored["status"]["total"], stored["status"]["namespaces"][0]["status"]):
            each["used"].update({ROUTES: "2", "pods": "9"})
        return plane.request("PUT", f"{quotas.QUOTAS}/shop/status", stored)[0] == 200

    def await_usage(pods, routes, streams):
        wait_for(lambda: quotas.used(plane, "shop") == {
            "pods": str(pods), ROUTES: str(routes), STREAMS: str(streams)}, "the count")

    pods = namespace(plane, "shop", "shop")
    plane.aggregated.add("route", "shop")
    quotas.create(plane, "shop", {"pods": "1", ROUTES: "5", STREAMS: "5"})
    await_usage(0, 1, 0)
    for path in (sccs.MUTATING, sccs.VALIDATING):
        rules = json.dumps(plane.request("GET", path)[1]["webhooks"])
        assert "route.openshift.io" not in rules and "image.openshift.io" not in rules
    wait_for(charge, "the charge")
    plane.aggregated.add("image", "shop")
    await_usage(0, 2, 1)

    # Whatever others write in the status, davit's own ledger decides.
    plane.create(pods, sccs.pod("a"))
    plane.change("PATCH", f"{quotas.QUOTAS}/shop/status",
                 {"status": {"total": {"used": {"pods": "0"}}}})
    assert "exceeded quota" in sccs.verdict(plane, pods, sccs.pod("b"), None)
    for _ in range(2):
        plane.aggregated.add("route", "shop")
    await_usage(1, 3, 1)


def test_what_cannot_be_rebuilt_cannot_be_deleted(plane):
    namespace(plane, "openshift-config")
    status, reply, _ = plane.request("DELETE", "/api/v1/namespaces/openshift-config")
    assert status == 403 and "may not be deleted" in reply["message"]
    plane.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
                 crd("builds.config.openshift.io", "Build", "Cluster"))
    builds = "/apis/config.openshift.io/v1/builds"
    for name in ("cluster", "spare"):
        body = manifest("config.openshift.io/v1", "Build", name)
        wait_for(lambda: plane.request("POST", builds, body)[0] == 201, "the CRD")
    plane.change("DELETE", f"{builds}/spare")
    for path in (builds, f"{builds}/cluster"):
        assert plane.request("DELETE", path)[0] == 403


def test_the_forks_roles_are_bound(plane):
    for user, asked in (
            ("system:kube-apiserver", {"resourceAttributes": {
                "verb": "create", "resource": "nodes", "subresource": "proxy"}}),
            ("system:anonymous", {"nonResourceAttributes": {
                "verb": "get", "path": "/.well-known/oauth-authorization-server"}})):
        review = plane.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", {
            "spec": {"user": user, "groups": ["system:unauthenticated"], **asked}})
        assert review["status"]["allowed"]


def test_pods_get_the_bundle_only_while_openshifts_service_ca_runs(plane):
    def has_bundle():
        return "service-ca.crt" in json.dumps(plane.create(f"{plane.pods}?dryRun=All", sccs.pod()))

    def is_published(name="pods"):
        path = f"/api/v1/namespaces/{name}/configmaps/openshift-service-ca.crt"
        return plane.request("GET", path)[0] == 200

    assert not has_bundle() and not is_published()
    secrets = namespace(plane, "openshift-service-ca").replace("pods", "secrets")
    plane.create(secrets, {"metadata": {"name": "signing-key"}})
    wait_for(lambda: has_bundle() and is_published(), "the bundle")
    plane.change("DELETE", f"{secrets}/signing-key")
    wait_for(lambda: not has_bundle(), "pods to go without")
    assert plane.request("GET", "/api/v1/namespaces/kube-system/secrets/davit-service-ca")[0] == 404


def test_apiservices_that_were_stored_first_are_repaired(plane):
    def hide():
        for group in hosted.SHARED_GROUPS:
            plane.change("PATCH", f"{APISERVICES}/v1.{group}.openshift.io",
                         {"metadata": {"labels": None}})
        hosted.operate(plane)
        return plane.request("GET", f"{sccs.SCCS}/restricted-v2")[1] != before

    before = plane.request("GET", f"{sccs.SCCS}/restricted-v2")[1]
    plane.davit.write(plugins({"LocalAPIServices": FORCED_OFF}), plane.overlay.name)
    assert plane.server.reload()["result"] == "applied"
    wait_for(hide, "the CRDs to be hidden")
    listed = manifest("apiregistration.k8s.io/v1", "APIService", "v1.quota.openshift.io", spec=(
        plane.request("GET", f"{APISERVICES}/v1.quota.openshift.io")[1]["spec"]))
    plane.server.wait_for_log("turn the guard LocalAPIServices on", 3).stop()
    plane.davit.write({}, plane.overlay.name)
    plane.server = plane.boot("--apiservices", plane.davit.write(listed))
    assert_the_apiservices_settle(plane)
    assert "keeps changing it back" not in plane.server.log
