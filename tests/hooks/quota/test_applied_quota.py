"""AppliedClusterResourceQuota: the copy that a namespace's members can read."""
import subprocess

import quotas
from harness import BINARIES, wait_for
from quotas import QUOTAS, namespace, pod

ALL = "/apis/quota.openshift.io/v1/appliedclusterresourcequotas"
BINDINGS = "/apis/rbac.authorization.k8s.io/v1/namespaces/a/rolebindings"
MEMBER = {"Impersonate-User": "member"}


def path_of(space):
    return f"/apis/quota.openshift.io/v1/namespaces/{space}/appliedclusterresourcequotas/web"


def totals(cluster):
    return {item["metadata"]["namespace"]: item["status"]["total"]["used"]["pods"]
            for item in cluster.request("GET", ALL)[1]["items"]}


def test_members_can_read_a_copy_that_follows_the_quota(cluster, davit):
    def oc(*words):
        return subprocess.run(
            [BINARIES / "oc", "--kubeconfig", cluster.kubeconfig, "--as=member", "-n", "a", *words],
            env=davit.env, check=True, stdout=subprocess.PIPE, text=True).stdout

    server = cluster.run(quotas.NO_SERVICE_ACCOUNTS)
    davit.adopt(subprocess.Popen(
        [BINARIES / "kube-controller-manager", "--kubeconfig", cluster.kubeconfig,
         "--secure-port=0", "--leader-elect=false", "--controllers=clusterrole-aggregation"],
        env=davit.env, stderr=subprocess.DEVNULL))
    pods = namespace(cluster, "a", "web")
    namespace(cluster, "b", "web")
    quotas.create(cluster, "web", {"pods": "5"})
    wait_for(lambda: totals(cluster) == {"a": "0", "b": "0"}, "the copies")
    cluster.create(pods, pod("p"))
    wait_for(lambda: totals(cluster) == {"a": "1", "b": "1"}, "the new total")
    copy = cluster.request("GET", path_of("b"))[1]
    assert copy["spec"] == cluster.request("GET", f"{QUOTAS}/web")[1]["spec"]
    assert copy["status"]["namespaces"] == [
        {"namespace": "b", "status": {"hard": {"pods": "5"}, "used": {"pods": "0"}}}]

    for role in ("view", "edit", "admin"):
        cluster.create(BINDINGS, {
            "metadata": {"name": "r"}, "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "User", "name": "member"}]})
        wait_for(lambda: cluster.request("GET", path_of("a"), headers=MEMBER)[0] == 200, role)
        assert cluster.request("DELETE", path_of("a"), headers=MEMBER)[0] == 403
        assert "web" in oc("get", "appliedclusterresourcequota")
        assert ["pods", "1", "5"] in [
            line.split() for line in oc("describe", "appliedclusterresourcequota").splitlines()]
        cluster.change("DELETE", f"{BINDINGS}/r")
        wait_for(lambda: cluster.request("GET", path_of("a"), headers=MEMBER)[0] == 403, "no role")

    cluster.change("PATCH", path_of("a"), {"status": {"total": {"used": {"pods": "9"}}}})
    cluster.change("DELETE", path_of("b"))
    wait_for(lambda: totals(cluster) == {"a": "1", "b": "1"}, "the repair")
    cluster.change("PATCH", "/api/v1/namespaces/b", {"metadata": {"labels": None}})
    wait_for(lambda: totals(cluster) == {"a": "1"}, "the copy of a namespace that left to go")
    cluster.change("DELETE", f"{QUOTAS}/web")
    wait_for(lambda: totals(cluster) == {}, "the last copy to go")
    server.stop()
