"""Cluster quota under retries, with a copied etcd, and through reloads and stops."""
import json
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest

import quotas
from harness import (FORCED_OFF, FORCED_ON, UNGUARDED, WEBHOOKS, arguments, dead_webhook, plugins,
                     quietly)
from harness import wait_for
from quotas import QUOTAS, namespace, pod, quota, used
from webhooks import SECRET

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/davit-cluster-quota"


@pytest.fixture(scope="module")
def served(module_davit):
    cluster = module_davit.init()
    cluster.server = cluster.run(quotas.NO_SERVICE_ACCOUNTS)
    yield cluster
    cluster.server.stop()


def ledger_path(cluster, name):
    uid = cluster.request("GET", f"{QUOTAS}/{name}")[1]["metadata"]["uid"]
    return f"/api/v1/namespaces/kube-system/configmaps/davit-quota-{uid}"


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
    hook = dead_webhook("", "pods")
    hook["webhooks"][0]["objectSelector"] = {"matchLabels": {"doomed": "yes"}}
    served.create(WEBHOOKS, hook)
    doomed = {**pod(""), "metadata": {"name": "doomed", "labels": {"doomed": "yes"}}}
    wait_for(lambda: served.request("POST", f"{pods}?dryRun=All", doomed)[0] == 500, "the webhook")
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


def test_a_watch_that_a_verdict_does_not_rest_on_may_fail(cluster, davit):
    server = cluster.run(quotas.NO_SERVICE_ACCOUNTS, words=UNGUARDED)
    pods = namespace(cluster, "a", "a")
    quotas.create(cluster, "a", {"pods": "1"})
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": [
        "get", "create", "update", "patch", "delete", "bind", "escalate"]},
        {"apiGroups": ["", "quota.openshift.io"], "resources": ["*"], "verbs": ["list", "watch"]},
        {"nonResourceURLs": ["*"], "verbs": ["*"]}]
    cluster.create("/apis/rbac.authorization.k8s.io/v1/clusterroles",
                   {"metadata": {"name": "narrow"}, "rules": rules})
    cluster.kubectl("create", "clusterrolebinding", "narrow", "--clusterrole=narrow", "--user=n")
    server.stop()
    kubeconfig = davit.write({"current-context": "c", "users": [{"name": "n", "user": {
        "token": "secret"}}], "contexts": [{"name": "c", "context": {"user": "n"}}]})
    server = cluster.start(
        quotas.NO_SERVICE_ACCOUNTS, arguments(token_auth_file=str(davit.write("secret,n,n\n"))),
        {"masterClients": {"openshiftLoopbackKubeConfig": str(kubeconfig)}}, words=UNGUARDED)
    server.wait_for_log(f"hook {quotas.HOOK} failed")
    cluster.create(pods, pod("a"))
    assert "exceeded quota" in cluster.request("POST", pods, pod("b"))[1]["message"]


def test_a_reload_fails_no_write_in_a_namespace_with_no_quota(cluster, davit):
    def write(name):
        connection = cluster.connect()
        while not done.wait(0.002):
            def send():
                connection.request("POST", f"/api/v1/namespaces/{name}/configmaps?dryRun=All",
                                   '{"metadata": {"name": "c"}}')
                response = connection.getresponse()
                answers[name].add((response.status, response.headers["Retry-After"],
                                   b"webhook" in response.read()))
                return True
            if not quietly(send)():
                connection.close()

    server = cluster.run(davit.write({}, "overlay.yaml"))
    for name in ("free", "limited"):
        namespace(cluster, name, name)
    quotas.create(cluster, "limited", {"configmaps": "5"})
    done, answers = threading.Event(), {"free": set(), "limited": set()}
    with ThreadPoolExecutor(8) as pool:
        tasks = [pool.submit(write, name) for name in [*answers] * 4]
        try:
            for ttl in ("2h", "3h"):
                davit.write(arguments(event_ttl=ttl), "overlay.yaml")
                assert server.reload()["result"] == "applied"
        finally:
            done.set()
        [task.result() for task in tasks]
    by_davit = {name: {each[:2] for each in answers[name] if each[2]} for name in answers}
    assert (201, None, False) in answers["free"] & answers["limited"]
    assert by_davit["free"] == set() and by_davit["limited"] <= {(429, "1")}


def test_a_clean_stop_gives_the_lease_back_and_a_secret_of_another_version_is_refused(cluster):
    server = cluster.run()
    quotas.create(cluster, "a", {"pods": "1"})
    assert cluster.request("GET", LEASE)[1]["spec"]["holderIdentity"]
    secret = cluster.request("GET", SECRET)[1]
    cluster.change("DELETE", SECRET)
    cluster.create(SECRET.rpartition("/")[0], {
        "metadata": {"name": "davit-cluster-quota"},
        "data": {**secret["data"], "version": b64encode(b"2").decode()}})
    server.stop()
    server = cluster.run(words=["--skip-hook", quotas.HOOK, *UNGUARDED])
    assert cluster.request("GET", LEASE)[1]["spec"]["holderIdentity"] == ""
    server.stop()
    cluster.start().wait_for_log("its Secret is not of version 1")


def test_only_validation_stops_with_its_plugin_and_a_hook_that_is_off_says_so(cluster, davit):
    overlay = plugins({"quota.openshift.io/ValidateClusterResourceQuota": FORCED_OFF,
                       "quota.openshift.io/ClusterResourceQuota": FORCED_ON})
    console = "openshift.io-webconsolepublicurl"
    server = cluster.run(quotas.NO_SERVICE_ACCOUNTS, davit.write(overlay, "overlay.yaml"),
                         words=["--skip-hook", console], status=True)
    pods = namespace(cluster, "a", "a")
    quotas.create(cluster, "a", {"pods": "0"})
    assert cluster.request("POST", pods, pod("a"))[0] == 403
    cluster.create(QUOTAS, quota("invalid", {"pods": "0"}, selector={}))

    davit.write(plugins({"ClusterResourceQuota": FORCED_OFF}), "overlay.yaml")
    assert server.reload()["result"] == "applied"
    assert f"[+]poststarthook/{quotas.HOOK} off\n" in server.status("/readyz?verbose")[1]
    rows = [line.split()[:2] for line in davit("status", env=server.env).stdout.splitlines()]
    for name in (quotas.HOOK, console):
        assert name in server.snapshot()["hooksOff"] and [name, "off:"] in rows
