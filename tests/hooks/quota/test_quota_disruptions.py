"""Cluster quota when its Lease, its CRD, its API group or a ledger is disrupted."""
import pytest

import quotas
from apiservices import APISERVICES
from harness import wait_for
from quotas import LEASE, QUOTAS, namespace, pod, used
from sharing import SharedCluster
from storage import apiservice

CRD = ("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"
       "clusterresourcequotas.quota.openshift.io")


@pytest.fixture(scope="module")
def shared(module_davit):
    return SharedCluster(module_davit)


@pytest.fixture
def cluster(shared):
    """It has no quota."""
    shared.serve(quotas.NO_SERVICE_ACCOUNTS)
    shared.change("DELETE", QUOTAS)
    return shared


def full_quota(cluster, name):
    pods = namespace(cluster, name, name)
    quotas.create(cluster, name, {"pods": "1"})
    cluster.create(pods, pod("a"))
    wait_for(lambda: used(cluster, name) == {"pods": "1"}, "the count")
    return cluster.server, pods


def test_a_namespace_that_leaves_under_another_leader_is_not_charged(cluster):
    def pod_watches():
        return next(int(line.split()[-1]) for line in cluster.request("GET", "/metrics")[1]
                    .splitlines() if line.startswith("apiserver_longrunning_requests")
                    and 'resource="pods"' in line)

    server, _ = full_quota(cluster, "web")
    while_counting = pod_watches()
    assert server.metric("davit_quota_mapping_size", "pairs") == 1
    cluster.change("PATCH", LEASE, {"spec": {"holderIdentity": "another"}})
    wait_for(lambda: pod_watches() < while_counting, "the counting to stop")
    cluster.change("PATCH", "/api/v1/namespaces/web", {"metadata": {"labels": {"team": None}}})
    wait_for(lambda: server.metric("davit_quota_mapping_size", "pairs") == 0, "the mapping")
    cluster.change("PATCH", LEASE, {"spec": {"holderIdentity": ""}})
    wait_for(lambda: used(cluster, "web") == {"pods": "0"}, "the share to go", 30)


def test_quotas_that_cannot_be_read_are_not_taken_for_none(cluster):
    def serve(truth):
        versions = cluster.request("GET", CRD)[1]["spec"]["versions"]
        cluster.change("PATCH", CRD, {"spec": {"versions": [{**versions[0], "served": truth}]}})

    server, pods = full_quota(cluster, "unread")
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


def test_a_stuck_ledger_or_a_dead_api_holds_up_no_other_quota(cluster):
    quotas.create(cluster, "stuck", {"pods": "1"})
    cluster.change("PATCH", quotas.ledger_path(cluster, "stuck"), {"immutable": True})
    cluster.create(APISERVICES, apiservice("v1.dead.io"))
    server = cluster.restart(quotas.NO_SERVICE_ACCOUNTS).wait_ready()
    pods = namespace(cluster, "fine", "fine")
    quotas.create(cluster, "fine", {"pods": "1", "count/things.dead.io": "1"})
    cluster.create(pods, pod("a"))
    server.wait_for_log("count/things.dead.io (its API fails)")
    assert server.log.count("writing ConfigMap kube-system/davit-quota-") == 1
