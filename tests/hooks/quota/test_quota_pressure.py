"""Cluster quota under retries, with a copied etcd, through a reload and with few rights."""
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import quotas
from harness import UNGUARDED, arguments, quietly, wait_for
from quotas import ledger_path, namespace, pod, used
from sharing import SharedCluster


@pytest.fixture(scope="module")
def shared(module_davit):
    return SharedCluster(module_davit)


@pytest.fixture
def served(shared):
    shared.serve(quotas.NO_SERVICE_ACCOUNTS)
    return shared


def ledger(cluster, name):
    return json.loads(cluster.request("GET", ledger_path(cluster, name))[1]["data"]["ledger"])


def test_creates_that_the_namespaces_own_quota_refuses_are_not_charged(served):
    full, sibling = (namespace(served, name, "own") for name in ("full", "sibling"))
    path = "/api/v1/namespaces/full/resourcequotas"
    served.create(path, {"metadata": {"name": "small"}, "spec": {"hard": {"pods": "1"}}})
    served.change("PATCH", f"{path}/small/status",
                  {"status": {"hard": {"pods": "1"}, "used": {"pods": "1"}}})
    quotas.create(served, "own", {"pods": "3"})
    for number in range(10):
        status, reply, _ = served.request("POST", full, pod(f"try-{number}"))
        assert status == 403 and "exceeded quota: small" in reply["message"]
    for name in "ab":
        served.create(sibling, pod(name))
    served.change("PATCH", f"{path}/small/status", {"status": {"used": {"pods": "0"}}})
    wait_for(lambda: served.request("POST", full, pod("room"))[0] == 201, "the freed room")


def test_retries_of_one_name_hold_one_charge_and_none_if_it_is_taken(served):
    pods = namespace(served, "retries", "retries")
    quotas.create(served, "retries", {"pods": "4"})
    served.create(pods, pod("taken"))
    with quotas.dooming(served, pods) as doomed:
        for _ in range(70):
            assert served.request("POST", pods, pod("taken"))[0] == 409
            assert served.request("POST", pods, doomed)[0] == 500
    assert len(ledger(served, "retries")["charges"]) <= 64
    for name in "ab":
        served.create(pods, pod(name))
    assert "used: pods=4" in served.request("POST", pods, pod("c"))[1]["message"]
    # A retry that is still on its way could take the place of the one that goes.
    served.change("DELETE", f"{pods}/taken")
    wait_for(lambda: used(served, "retries") == {"pods": "2"}, "the count")
    wait_for(lambda: "covered" not in str(ledger(served, "retries")), "the charge to count again")
    assert served.request("POST", pods, pod("c"))[0] == 403


def test_a_ledger_from_an_etcd_with_higher_revisions_is_counted_again(served):
    pods = namespace(served, "copied", "copied")
    quotas.create(served, "copied", {"pods": "5"})
    stale = {**ledger(served, "copied"), "term": 10**12, "settled": {"pods": "5"}}
    served.change("PATCH", ledger_path(served, "copied"), {"data": {"ledger": json.dumps(stale)}})
    wait_for(lambda: ledger(served, "copied")["settled"] == {"pods": "0"}, "the count", 30)
    served.create(pods, pod("a"))
    assert "copied: its ledger comes from an etcd with other revisions" in served.server.log


def test_the_cause_of_a_failed_write_reaches_the_user(served):
    pods = namespace(served, "stuck", "stuck")
    quotas.create(served, "stuck", {"pods": "5"})
    served.change("PATCH", ledger_path(served, "stuck"), {"immutable": True})
    assert "immutable" in served.request("POST", pods, pod("a"))[1]["message"]
    served.change("DELETE", ledger_path(served, "stuck"))


def test_a_reload_fails_no_write_in_a_namespace_with_no_quota(served):
    def write(name):
        connection = served.connect()
        while not done.wait(0.02):
            def send():
                connection.request("POST", f"/api/v1/namespaces/{name}/configmaps?dryRun=All",
                                   '{"metadata": {"name": "c"}}')
                response = connection.getresponse()
                answers[name].add((response.status, response.headers["Retry-After"],
                                   b"webhook" in response.read()))
                return True
            if not quietly(send)():
                connection.close()

    for name in ("free", "limited"):
        namespace(served, name, name)
    quotas.create(served, "limited", {"configmaps": "5"})
    done, answers = threading.Event(), {"free": set(), "limited": set()}
    with ThreadPoolExecutor(4) as pool:
        tasks = [pool.submit(write, name) for name in [*answers] * 2]
        try:
            wait_for(lambda: all(answers.values()), "the first answers")
            assert served.reconfigure(arguments(event_ttl="2h")) == "applied"
        finally:
            done.set()
        [task.result() for task in tasks]
    by_davit = {name: {each[:2] for each in answers[name] if each[2]} for name in answers}
    assert (201, None, False) in answers["free"] & answers["limited"]
    assert by_davit["free"] == set() and by_davit["limited"] <= {(429, "1")}


def test_a_watch_that_a_verdict_does_not_rest_on_may_fail(shared, davit):
    shared.serve_somehow()
    pods = namespace(shared, "narrow", "narrow")
    quotas.create(shared, "narrow", {"pods": "1"})
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": [
        "get", "create", "update", "patch", "delete", "bind", "escalate"]},
        {"apiGroups": ["", "quota.openshift.io"], "resources": ["*"], "verbs": ["list", "watch"]},
        {"nonResourceURLs": ["*"], "verbs": ["*"]}]
    shared.create("/apis/rbac.authorization.k8s.io/v1/clusterroles",
                  {"metadata": {"name": "narrow"}, "rules": rules})
    shared.kubectl("create", "clusterrolebinding", "narrow", "--clusterrole=narrow", "--user=n")
    kubeconfig = davit.write({"current-context": "c", "users": [{"name": "n", "user": {
        "token": "secret"}}], "contexts": [{"name": "c", "context": {"user": "n"}}]})
    server = shared.restart(
        quotas.NO_SERVICE_ACCOUNTS, arguments(token_auth_file=str(davit.write("secret,n,n\n"))),
        {"masterClients": {"openshiftLoopbackKubeConfig": str(kubeconfig)}}, words=UNGUARDED)
    server.wait_for_log(f"hook {quotas.HOOK} failed")
    shared.create(pods, pod("a"))
    assert "exceeded quota" in shared.request("POST", pods, pod("b"))[1]["message"]
    server.stop()
