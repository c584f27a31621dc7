"""Huge pods, and many refused ones, cost only so much. The benchmarks have the times."""
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_for
from huge_pods import HUGE
from sccs import (DEV, ON, REFUSAL, SCCS, let_everyone_make_pods, namespace, pod, privileged, scc,
                  verdict)
from sharing import SharedCluster


@pytest.fixture(scope="module")
def served(module_davit):
    cluster = SharedCluster(module_davit)
    cluster.serve(ON)
    let_everyone_make_pods(cluster)
    return cluster


def reviews(cluster):
    return sum(map(int, re.findall(r'^apiserver_request_total\S*"\w*subject\w+reviews"\S* (\d+)$',
                                   cluster.request("GET", "/metrics")[1], re.M)))


@pytest.mark.parametrize("name", HUGE)
def test_a_huge_pod_is_refused_and_others_are_served_meanwhile(served, name):
    pods = namespace(served, name)
    with ThreadPoolExecutor(1) as pool:
        huge = pool.submit(served.request, "POST", f"{pods}?dryRun=All", HUGE[name](), headers=DEV)
        while not huge.done():
            assert verdict(served, pods, pod()) == "restricted-v2"
    status, reply, _ = huge.result()
    assert status == 403 and len(reply["message"]) < 100000
    assert ("too many parts" if name == "too-many-parts" else REFUSAL) in reply["message"]


def test_large_reviews_take_turns_and_all_are_answered(served):
    pods = namespace(served, "turns")
    large = pod(context={"privileged": True})
    large["spec"]["containers"][0]["args"] = ["x" * 900000]
    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(lambda _: verdict(served, pods, large), range(24))
    assert all(REFUSAL in answer for answer in answers)


def test_the_largest_pod_can_lose_its_finalizer_but_not_grow(served):
    pods = namespace(served, "largest")
    body = pod(securityContext={"supplementalGroups": [1] * 540000})
    body["metadata"]["finalizers"] = ["a.b/c"]
    served.create(pods, body)
    labels = {"metadata": {"labels": {f"l{number}": "" for number in range(10000)}}}
    assert "too many parts" in served.request("PATCH", f"{pods}/p", labels)[1]["message"]
    served.change("DELETE", f"{pods}/p")
    served.change("PATCH", f"{pods}/p", {"metadata": {"finalizers": []}})
    assert served.request("GET", f"{pods}/p")[0] == 404


def test_a_large_review_does_not_wait_with_the_memory_that_others_need(served):
    served.serve(ON, words=["--skip-hook", "security.openshift.io-allocation"])
    large = pod()
    large["spec"]["containers"][0]["args"] = ["x" * 100000]
    status, reply, _ = served.request("POST", namespace(served, "no-ranges"), large, headers=DEV)
    served.serve(ON)
    assert status == 429 and "unable to find annotation" in reply["message"]


def test_a_refusal_asks_only_about_the_sccs_that_could_matter(served):
    for number in range(40):
        served.create(SCCS, scc(f"s{number}"))
    pods = namespace(served, "few")
    body = {**privileged(), "spec": {**privileged()["spec"], "serviceAccountName": "default"}}
    before = reviews(served)
    assert "provider restricted-v2: " in verdict(served, pods, body)
    # Two SCCs fit and two may be used, each for two users, whose rules are reviewed once.
    assert 0 < reviews(served) - before <= 10


def test_no_question_waits_in_the_queue_of_the_user_who_waits_for_it(served):
    def dispatched():
        metrics = served.kubectl("get", "--raw", "/metrics").stdout
        return sum(map(int, re.findall(
            r'dispatched_requests_total{flow_schema="global-default".* (\d+)', metrics)))

    pods, before = namespace(served, "queued"), dispatched()
    assert REFUSAL in verdict(served, pods, privileged())
    assert dispatched() == before + 1


def test_identical_refusals_share_their_questions(served):
    pods = namespace(served, "shared")
    verdict(served, pods, privileged())
    before = reviews(served)
    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(lambda _: verdict(served, pods, privileged()), range(200)))
    assert all(REFUSAL in answer for answer in answers)
    assert reviews(served) - before < 2 * 200, "each would ask two by itself"


def test_a_scheduling_gate_can_be_removed_by_one_who_could_not_make_the_pod(served):
    pods = namespace(served, "gated")
    wait_for(lambda: verdict(served, pods, privileged(), None) == "privileged", "the ranges")
    served.create(pods, pod(context={"privileged": True}, schedulingGates=[{"name": "a.b/c"}]))
    change = {"spec": {"activeDeadlineSeconds": 5}}
    assert served.request("PATCH", f"{pods}/p", change, headers=DEV)[0] == 403
    change = {"spec": {"schedulingGates": []}}
    assert served.request("PATCH", f"{pods}/p", change, headers=DEV)[0] == 200
