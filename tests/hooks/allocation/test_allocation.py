"""The ranges that namespaces are given."""
from harness import crd, nested, wait_for
from quotas import NO_SERVICE_ACCOUNTS
from sccs import GROUPS, LEVEL, ON, UIDS, namespace, pod, ranges, verdict


def test_a_small_pool_skips_what_is_taken_runs_out_and_reuses_a_freed_block_last(cluster):
    def block_of(name):
        return wait_for(lambda: ranges(cluster)[name].get(UIDS), f"the range of {name}")

    def remove(name):
        path = f"/api/v1/namespaces/{name}"
        cluster.change("PUT", f"{path}/finalize", {**cluster.change("DELETE", path), "spec": {}})

    server = cluster.run(NO_SERVICE_ACCOUNTS, nested("projectConfig.securityAllocator", {
        "uidAllocatorRange": "1000-1099/10", "mcsAllocatorRange": "s1:/1",
        "mcsLabelsPerProject": 2}))
    first = sorted((each[UIDS], each[GROUPS], each[LEVEL]) for each in ranges(cluster).values())
    assert first == [(f"10{n}0/10", f"10{n}0/10", f"s1:c{2 * n}") for n in range(4)]
    own = {UIDS: "1045-1051", LEVEL: "s1:c12"}
    namespace(cluster, "own", annotations=own)
    namespace(cluster, "a")
    assert block_of("a") == "1070/10" and ranges(cluster)["own"] == own
    remove("a")
    namespace(cluster, "half", annotations={UIDS: "5/5"})
    wait_for(lambda: ranges(cluster)["half"] == {UIDS: "5/5", GROUPS: "5/5", LEVEL: "s1:c16"}, "it")
    for name, block in (("b", "1090/10"), ("c", "1070/10")):
        namespace(cluster, name)
        assert block_of(name) == block

    pods = namespace(cluster, "d")
    server.wait_for_log("every block is taken")
    assert f"unable to find annotation {UIDS}" in verdict(cluster, pods, pod(), None)
    remove("b")
    assert block_of("d") == "1090/10"


def test_it_stands_down_for_openshifts_own_allocator(cluster):
    server = cluster.run(ON)
    cluster.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd(
        "rangeallocations.security.internal.openshift.io", "RangeAllocation", "Cluster"))
    records = "/apis/security.internal.openshift.io/v1/rangeallocations"
    record = {"apiVersion": "security.internal.openshift.io/v1", "kind": "RangeAllocation",
              "metadata": {"name": "scc-uid"}}
    wait_for(lambda: cluster.request("POST", records, record)[0] == 201, "the CRD")
    namespace(cluster, "a")
    server.wait_for_log("OpenShift's own allocator is in charge")
    assert ranges(cluster)["a"] == {}
    cluster.change("DELETE", f"{records}/scc-uid")
    # It may come back, and would begin with the lowest blocks.
    assert wait_for(lambda: ranges(cluster)["a"], "the allocation")[UIDS] == "1500000000/10000"
