"""Cluster quota when its Lease, its CRD or its API group is disrupted."""
import quotas
from harness import wait_for
from quotas import QUOTAS, namespace, pod, used
from storage import apiservice

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/davit-cluster-quota"
CRD = ("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"
       "clusterresourcequotas.quota.openshift.io")


def full_quota(cluster):
    server = cluster.run(quotas.NO_SERVICE_ACCOUNTS, status=True)
    pods = namespace(cluster, "web", "web")
    quotas.create(cluster, "web", {"pods": "1"})
    cluster.create(pods, pod("a"))
    wait_for(lambda: used(cluster, "web") == {"pods": "1"}, "the count")
    return server, pods


def test_a_namespace_that_leaves_under_another_leader_is_not_charged(cluster):
    def pod_watches():
        return next(int(line.split()[-1]) for line in cluster.request("GET", "/metrics")[1]
                    .splitlines() if line.startswith("apiserver_longrunning_requests")
                    and 'resource="pods"' in line)

    server, _ = full_quota(cluster)
    while_counting = pod_watches()
    assert server.metric("davit_quota_mapping_size", "pairs") == 1
    cluster.change("PATCH", LEASE, {"spec": {"holderIdentity": "another"}})
    wait_for(lambda: pod_watches() < while_counting, "the counting to stop")
    cluster.change("PATCH", "/api/v1/namespaces/web", {"metadata": {"labels": {"team": None}}})
    wait_for(lambda: server.metric("davit_quota_mapping_size", "pairs") == 0, "the mapping")
    cluster.change("PATCH", LEASE, {"spec": {"holderIdentity": ""}})
    wait_for(lambda: used(cluster, "web") == {"pods": "0"}, "the share to go", 30)
    server.stop()


def test_quotas_that_cannot_be_read_are_not_taken_for_none(cluster):
    def serve(truth):
        versions = cluster.request("GET", CRD)[1]["spec"]["versions"]
        cluster.change("PATCH", CRD, {"spec": {"versions": [{**versions[0], "served": truth}]}})

    server, pods = full_quota(cluster)
    failed, recovered = f"watch {QUOTAS}", f"hook {quotas.HOOK} has recovered"
    failures, recoveries = server.log.count(failed), server.log.count(recovered)
    serve(False)
    server.wait_for_log(failed, failures + 1)
    status, reply, _ = cluster.request("POST", pods, pod("b"))
    assert status == 403 and "quota" in reply["message"]
    serve(True)
    server.wait_for_log(recovered, recoveries + 1)
    assert "exceeded quota" in cluster.request("POST", pods, pod("b"))[1]["message"]

    deleted = cluster.request("GET", CRD)[1]["metadata"]["uid"]
    cluster.change("DELETE", CRD)
    wait_for(lambda: cluster.request("POST", pods, pod("b"))[0] == 201, "the quota to go")
    wait_for(lambda: cluster.request("GET", CRD)[1]["metadata"].get("uid", deleted) != deleted,
             "a new CRD")
    wait_for(lambda: cluster.request("GET", QUOTAS)[0] == 200, "the new CRD to be served")
    server.stop()


def test_an_apiservice_that_hides_the_quotas_is_named(cluster):
    services = "/apis/apiregistration.k8s.io/v1/apiservices"
    server = cluster.run(status=True)
    cluster.change("PATCH", f"{services}/v1.quota.openshift.io", {
        "metadata": {"labels": None}, "spec": apiservice("v1.quota.openshift.io")["spec"]})
    notice = "APIService v1.quota.openshift.io: sends requests for quotas to another"
    server.wait_for_log(notice)
    assert notice in server.status("/readyz?verbose")[1]
    cluster.change("DELETE", f"{services}/v1.quota.openshift.io")
    wait_for(lambda: "APIService" not in server.status("/readyz?verbose")[1], "the notice to go")
    wait_for(lambda: server.status("/readyz")[0] == 200, "readiness")
    server.stop()
