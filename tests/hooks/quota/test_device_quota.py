"""Cluster quota on devices, on a server where they are extended resources too, as on 1.36."""
import pytest

import quotas
from harness import arguments, wait_for
from sharing import SharedCluster

API = "/apis/resource.k8s.io/v1"
GPU = "example.com/gpu"
SCHEDULER = {"Impersonate-User": "system:kube-scheduler", "Impersonate-Group": "system:masters"}


@pytest.fixture(scope="module")
def served(module_davit):
    cluster = SharedCluster(module_davit)
    cluster.serve(quotas.NO_SERVICE_ACCOUNTS, arguments(feature_gates="DRAExtendedResource=true"))
    cluster.create(f"{API}/deviceclasses",
                   {"metadata": {"name": "gpus"}, "spec": {"extendedResourceName": GPU}})
    return cluster


def claim(name, count, pod=None):
    metadata = {"name": name}
    if pod:
        metadata["annotations"] = {"resource.kubernetes.io/extended-resource-claim": "true"}
        metadata["ownerReferences"] = [{"apiVersion": "v1", "kind": "Pod", "controller": True,
                                        **{key: pod["metadata"][key] for key in ("name", "uid")}}]
    return {"metadata": metadata, "spec": {"devices": {"requests": [
        {"name": "r", "exactly": {"deviceClassName": "gpus", "count": count}}]}}}


def limit(cluster, team, name, hard):
    pods = quotas.namespace(cluster, team, team)
    quotas.create(cluster, team, {name: hard})
    return pods, f"{API}/namespaces/{team}/resourceclaims"


@pytest.mark.parametrize("team, name", [
    ("class", "gpus.deviceclass.resource.k8s.io/devices"), ("extended", f"requests.{GPU}"),
    ("implicit", "requests.deviceclass.resource.kubernetes.io/gpus")])
def test_a_claim_counts_under_each_name_of_its_class(served, team, name):
    _, claims = limit(served, team, name, "1")
    assert f"requested: {name}=8" in served.request("POST", claims, claim("a", 8))[1]["message"]
    served.create(claims, claim("a", 1))
    wait_for(lambda: quotas.used(served, team) == {name: "1"}, "the count")
    assert served.request("POST", claims, claim("b", 1))[0] == 403


def test_a_pod_and_the_claim_that_is_made_for_it_count_once(served):
    name = f"requests.{GPU}"
    pods, claims = limit(served, "once", name, "3")
    pod = served.create(pods, quotas.pod("p", quotas.container(limits={GPU: "2"}, **{GPU: "2"})))
    assert served.request("POST", claims, claim("forged", 2, pod))[0] == 403
    served.create(claims, claim("made", 2, pod), SCHEDULER)
    served.create(claims, claim("second", 1, pod))
    wait_for(lambda: quotas.used(served, "once") == {name: "3"}, "the count")
    served.change("DELETE", f"{claims}/second")
    wait_for(lambda: quotas.used(served, "once") == {name: "2"}, "the count")
