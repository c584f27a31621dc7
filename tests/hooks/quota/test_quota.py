"""Cluster quota on one server: mapping, status and enforcement."""
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import quotas
from harness import WEBHOOKS, crd, dead_webhook, wait_for
from quotas import QUOTAS, container, namespace, pod, quota, used

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


@pytest.fixture(scope="module")
def served(module_davit):
    cluster = module_davit.init()
    manifest = module_davit.write(quota("early", {"pods": "1"}))
    cluster.server = cluster.run(quotas.NO_SERVICE_ACCOUNTS, status=True,
                                 words=["--manifests", manifest])
    cluster.at_ready = cluster.request("GET", f"{QUOTAS}/early")[0]
    yield cluster
    cluster.server.stop()


def refusal(cluster, path, body, method="POST"):
    status, reply, _ = cluster.request(method, path, body)
    assert status == 403, reply
    return reply["message"].partition("denied the request: ")[2]


@pytest.fixture(scope="module")
def leaked(served):
    """The pods of a namespace with room for two, of which one is stored and one has failed.

    The charge lasts 45 s, so the first test looks at it and the last waits for its release.
    """
    pods = namespace(served, "leak", "leak")
    quotas.create(served, "leak", {"pods": "2"})
    served.create(pods, pod("a"))
    with quotas.dooming(served, pods) as doomed:
        assert served.request("POST", pods, doomed)[0] == 500
    return pods


def test_a_create_that_fails_later_is_charged(served, leaked):
    assert "used: pods=2" in refusal(served, leaked, pod("b"))


def test_oc_creates_and_describes_a_quota(served):
    quotas.try_with_oc(served)


def test_a_quota_among_the_manifests_is_there_at_ready(served):
    assert served.at_ready == 200


@pytest.mark.smoke
def test_one_budget_is_shared_and_follows_the_namespaces(served):
    hard = {"pods": "2", "requests.cpu": "1", "limits.cpu": "5"}
    one, two = namespace(served, "one", "shared"), namespace(served, "two", "shared")
    quotas.create(served, "shared", hard)
    sized = container(cpu="500m", limits={"cpu": "1"})
    assert refusal(served, one, pod("a", container(cpu="1m"))) == \
        "failed quota: shared: must specify limits.cpu for: app"
    served.create(one + "?dryRun=All", pod("dry", sized))
    served.create(one, pod("a", sized))
    served.create(two, pod("b", sized))
    assert refusal(served, two, pod("c", sized)) == (
        "exceeded quota: shared, requested: pods=1,requests.cpu=500m, "
        "used: pods=2,requests.cpu=1, limited: pods=2,requests.cpu=1")

    share = {"hard": hard, "used": {"pods": "1", "requests.cpu": "500m", "limits.cpu": "1"}}
    wait_for(lambda: quotas.status(served, "shared") == {
        "total": {"hard": hard, "used": {"pods": "2", "requests.cpu": "1", "limits.cpu": "2"}},
        "namespaces": [{"namespace": name, "status": share} for name in ("one", "two")],
    }, "the status")

    served.change("DELETE", f"{one}/a")
    wait_for(lambda: served.request("POST", one, pod("c", sized))[0] == 201, "the freed share")
    served.kubectl("label", "namespace", "two", "team-")
    wait_for(lambda: quotas.status(served, "shared") == {
        "total": share, "namespaces": [{"namespace": "one", "status": share}]}, "it to leave")
    served.create(two, pod("free"))


@pytest.mark.smoke
def test_exactly_the_limit_is_admitted_under_load(served):
    paths = [namespace(served, f"load-{n}", "load") for n in range(8)]
    quotas.create(served, "load", {"pods": "50"})
    with ThreadPoolExecutor(32) as pool:
        statuses = list(pool.map(
            lambda n: served.request("POST", paths[n % 8], pod(f"p{n}"))[0], range(120)))
    assert sorted(statuses) == [201] * 50 + [403] * 70
    wait_for(lambda: used(served, "load") == {"pods": "50"}, "the status")


def test_a_request_that_one_quota_denies_charges_no_other(served):
    pods = namespace(served, "both", "roomy", size="tight")
    quotas.create(served, "roomy", {"pods": "2"})
    quotas.create(served, "tight", {"pods": "1"}, selector={"labels": {"matchExpressions": [
        {"key": "size", "operator": "In", "values": ["tight"]}]}})
    served.create(pods, pod("a"))
    for name in "bcd":
        assert "exceeded quota: tight" in refusal(served, pods, pod(name))
    served.create(namespace(served, "just-roomy", "roomy"), pod("b"))


def test_exempt_namespaces_and_unlimited_resources_never_reach_the_webhook(served):
    exempt = [namespace(served, "openshift-infra", "exempt"),
              namespace(served, "early", "exempt", **{"openshift.io/run-level": "0"})]
    namespace(served, "ordinary", "exempt")
    quotas.create(served, "exempt", {"pods": "0"})
    before = quotas.decisions(served.server)
    for pods in exempt:
        served.create(pods, pod("a"))
    served.create("/api/v1/namespaces/ordinary/serviceaccounts", {"metadata": {"name": "a"}})
    assert quotas.decisions(served.server) == before
    refusal(served, "/api/v1/namespaces/ordinary/pods", pod("a"))
    assert quotas.decisions(served.server) == before + 1


def test_what_cannot_be_counted_gets_an_event_and_a_later_crd_is_picked_up(served):
    namespace(served, "odd", "odd")
    quotas.create(served, "odd", {"pod": "1", "count/nodes": "1", "count/lates.example.com": "1"})

    def messages():
        return [event["message"]
                for event in served.request("GET", "/api/v1/namespaces/default/events")[1]["items"]
                if event["involvedObject"]["name"] == "odd"]

    assert wait_for(messages, "the Event")[0].endswith("count/lates.example.com, count/nodes, pod")
    served.create(CRDS, crd("lates.example.com", "Late"))
    wait_for(lambda: used(served, "odd") == {"count/lates.example.com": "0"}, "the CRD")
    path = "/apis/example.com/v1/namespaces/odd/lates"
    late = {"apiVersion": "example.com/v1", "kind": "Late", "metadata": {"generateName": "l"}}
    served.create(path, late)
    assert "exceeded quota: odd" in refusal(served, path, {**late, "a\0": 1e19})
    served.create(path.replace("/odd/", "/default/"), {**late, "a\0": 1e19})
    served.change("DELETE", path)
    wait_for(lambda: served.request("POST", path, late)[0] == 201, "the count to go on")


@pytest.mark.parametrize("change, words", [
    ({"selector": {}}, "has no terms"),
    ({"selector": {"labels": {"matchLabels": {}}, "annotations": None}}, "has no terms"),
    ({"selector": {"labels": {"matchLabel": {"a": "b"}}}}, "labels.matchLabel: "),
    ({"selector": {"labels": {"matchLabels": {"a": "b c"}}}}, "not a valid label"),
    ({"selector": {"labels": {"matchExpressions": [{"key": "a", "operator": "In"}]}}},
     "matchExpressions[0].values"),
    ({"hard": {"pods": "-1"}}, "quantity of 0 or more"),
    ({"hard": {"memory": "1GB"}}, "quantity of 0 or more"),
    ({"scopes": ["Terminal"]}, "not a scope"),
    ({"scopes": ["BestEffort", "NotBestEffort"]}, "no pod is both"),
    ({"scopes": ["Terminating"], "hard": {"configmaps": "0"}}, "is not for configmaps"),
    ({"scopeSelector": {"matchExpressions": "x"}}, "must be a list"),
    ({"scopes": ["Terminating"] * 65}, "more than 64 scopes"),
    ({"hard": {f"count/kind{n}.example.com": "1" for n in range(501)}}, "500 kinds of object"),
    ({"hard": {f"requests.example.com/n{n}": "1" for n in range(1001)}}, "more than 1000 names"),
])
def test_an_invalid_quota_is_refused(served, change, words):
    status, reply, _ = served.request("POST", QUOTAS, quota("bad", **{"hard": {}, **change}))
    assert status == 422 and words in reply["message"]


def test_no_quantity_is_too_large_or_too_plain_to_count(served):
    pods = namespace(served, "vast", "vast")
    quotas.create(served, "vast", {"limits.cpu": 0.5})
    for amount in ("501m", "1e1002", "1" + "0" * 120 + "1"):
        assert "limited: limits.cpu=500m" in refusal(
            served, pods, pod("a", container(limits={"cpu": amount})))


def test_a_second_review_of_an_update_renews_its_charge(served):
    path = namespace(served, "retry", "retry").replace("pods", "services")
    quotas.create(served, "retry", {"services.nodeports": "1"})
    served.create(path, {"metadata": {"name": "s"}, "spec": {"ports": [{"port": 1}]}})
    blocker = dead_webhook("", "services")
    blocker["webhooks"][0]["rules"][0]["operations"] = ["UPDATE"]
    served.create(WEBHOOKS, blocker)
    change = {"spec": {"type": "NodePort"}}
    wait_for(lambda: served.request("PATCH", f"{path}/s?dryRun=All", change)[0] == 500, "the block")

    def charges():
        assert served.request("PATCH", f"{path}/s", change)[0] == 500
        stored = served.request("GET", quotas.ledger_path(served, "retry"))[1]
        return json.loads(stored["data"]["ledger"])["charges"]

    first = wait_for(charges, "a charge")
    assert wait_for(lambda: (again := charges()) != first and again, "a new review").keys() \
        == first.keys()
    served.change("DELETE", f"{WEBHOOKS}/dead")


def test_a_deleted_quota_takes_its_ledger_and_its_rules_with_it(served):
    quotas.create(served, "brief", {"count/podtemplates": "1"})
    ledger = quotas.ledger_path(served, "brief")
    assert served.request("GET", ledger)[0] == 200 and "podtemplates" in quotas.limited(served)
    served.change("DELETE", f"{QUOTAS}/brief")
    wait_for(lambda: served.request("GET", ledger)[0] == 404, "the ledger to go")
    wait_for(lambda: "podtemplates" not in quotas.limited(served), "the rule to go")


def test_a_pod_may_name_only_so_many_resources(served):
    pods = namespace(served, "many", "many")
    quotas.create(served, "many", {"pods": "5"})
    limits = {f"example.com/n{number}": "1" for number in range(101)}
    assert "limit of 100 different" in refusal(served, pods, pod("a", container(limits=limits)))
    limits.popitem()
    served.create(pods, pod("a", container(limits=limits)))


def test_the_charge_for_a_create_that_failed_later_is_released(served, leaked):
    wait_for(lambda: served.request("POST", leaked + "?dryRun=All", pod("b"))[0] == 201,
             "the release")
