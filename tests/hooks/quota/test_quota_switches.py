"""Turning cluster quota off and on, and what it does to the admission config."""
import json

import pytest
import yaml

import quotas
from harness import (FORCED_OFF, FORCED_ON, MASTER, SHARED, UNGUARDED, arguments, free_port,
                     plugins, wait_for)
from quotas import LEASE, QUOTAS, REGISTRATION, namespace, pod, quota
from sharing import SharedCluster

NAMES = ["openshift.io/ClusterResourceQuota", "quota.openshift.io/ClusterResourceQuota",
         "quota.openshift.io/ValidateClusterResourceQuota"]
FILE = "admission-control-config-file"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
CONSOLE_HOOK = "openshift.io-webconsolepublicurl"
OFF = plugins({NAMES[1]: FORCED_OFF})


@pytest.mark.parametrize("name", NAMES)
def test_the_plugin_is_davits_own_under_each_name(davit, name):
    on, off = (davit.plan({**MASTER, **plugins({name: entry})})
               for entry in (FORCED_ON, FORCED_OFF))
    assert (on.args, on.findings) == (davit.plan(MASTER).args, [])
    assert (off["disable-admission-plugins"], off.findings) == ([], [])
    assert bool(davit.plan({**MASTER, **plugins({name: FORCED_OFF})}, words=UNGUARDED)[FILE]) == (
        "Validate" in name)


def test_without_webhooks_the_quota_is_lost(davit):
    config = {**MASTER, **plugins({"ValidatingAdmissionWebhook": FORCED_OFF})}
    for overlay in ({}, plugins({NAMES[0]: FORCED_ON})):
        assert "ClusterResourceQuota" in [
            finding["without"] for finding in davit.plan(config, overlay).findings
            if finding["fate"] == "unenforced"]


@pytest.fixture(scope="module")
def shared(module_davit):
    """Its config has a webhook kubeconfig of the user's, and it runs with one hook skipped."""
    davit, cluster = module_davit, SharedCluster(module_davit)
    davit.write("hunter2", "hooks/token")
    theirs = davit.write({"apiVersion": "v1", "kind": "Config", "users": [
        {"name": "*", "user": {"tokenFile": "token"}}]}, "hooks/kubeconfig")
    davit.write({"apiVersion": "apiserver.config.k8s.io/v1", "kubeConfigFile": str(theirs),
                 "kind": "WebhookAdmissionConfiguration"}, "hooks/plugin.yaml")
    admission = davit.write({"kind": "AdmissionConfiguration", "plugins": [
        {"name": "ValidatingAdmissionWebhook", "path": "plugin.yaml"}]}, "hooks/admission.yaml")
    cluster.webhook_port = free_port()
    cluster.layers = [quotas.NO_SERVICE_ACCOUNTS,
                      arguments(admission_control_config_file=str(admission))]
    cluster.words = ["--webhook-port", cluster.webhook_port, "--skip-hook", CONSOLE_HOOK]
    return cluster


@pytest.fixture
def served(shared):
    shared.serve(*shared.layers, words=shared.words)
    return shared


def test_the_users_webhook_kubeconfig_is_kept_beside_davits_user(served):
    (copy,) = (served.davit.folder / "tmp").glob("*/*/webhook.kubeconfig")
    merged = json.loads(copy.read_text())
    assert [user["name"] for user in merged["users"]] == ["*", f"127.0.0.1:{served.webhook_port}"]
    assert merged["users"][0]["user"] == {"tokenFile": f"{served.davit.folder}/hooks/token"}
    assert "current-context" not in merged


def force_off(cluster):
    assert cluster.reconfigure(OFF) == "applied"


def skip_hook(cluster):
    """A clean stop also gives the Lease back."""
    assert cluster.request("GET", LEASE)[1]["spec"]["holderIdentity"]
    cluster.serve(*cluster.layers, words=[*cluster.words, "--skip-hook", quotas.HOOK])
    assert cluster.request("GET", LEASE)[1]["spec"]["holderIdentity"] == ""


@pytest.mark.parametrize("name, turn_off", [("forced", force_off), ("skipped", skip_hook)])
def test_turned_off_it_takes_its_rules_away_and_writes_nothing(served, name, turn_off):
    pods = namespace(served, name, name)
    frozen = quotas.create(served, name, {"pods": "0"})

    turn_off(served)
    assert "clusterresourcequotas" not in str(served.request("GET", REGISTRATION)[1])
    wait_for(lambda: served.request("POST", pods, pod("a"))[0] == 201, "the rule to lapse")
    served.create(QUOTAS, quota(f"{name}-bad", {"pods": "0"}, selector={}))
    assert quotas.status(served, name) == frozen

    served.serve(*served.layers, words=served.words)
    wait_for(lambda: quotas.used(served, name) == {"pods": "1"}, "the count")
    assert f"ClusterResourceQuota {name}-bad: not enforced: spec.selector: has no terms" \
        in served.server.log
    assert f"exceeded quota: {name}" in served.request("POST", pods, pod("b"))[1]["message"]


def test_only_validation_stops_with_its_plugin_and_a_hook_that_is_off_says_so(served):
    server = served.server
    assert served.reconfigure(plugins({NAMES[2]: FORCED_OFF, NAMES[1]: FORCED_ON})) == "applied"
    pods = namespace(served, "a", "a")
    quotas.create(served, "a", {"pods": "0"})
    assert served.request("POST", pods, pod("a"))[0] == 403
    served.create(QUOTAS, quota("invalid", {"pods": "0"}, selector={}))

    assert served.reconfigure(plugins({"ClusterResourceQuota": FORCED_OFF})) == "applied"
    assert f"[+]poststarthook/{quotas.HOOK} off\n" in server.status("/readyz?verbose")[1]
    rows = [line.split()[:2] for line in served.davit("status", env=server.env).stdout.splitlines()]
    for name in (quotas.HOOK, CONSOLE_HOOK):
        assert name in server.snapshot()["hooksOff"] and [name, "off:"] in rows


def test_turned_on_it_keeps_openshifts_own_crd_with_which_oc_works_too(served):
    if not SHARED.exists():
        pytest.skip("OpenShift's CRD in ../shared is not here")
    theirs = yaml.safe_load((SHARED / "reference/clusterresourcequotas.crd.yaml").read_text())
    path = f"{CRDS}/{theirs['metadata']['name']}"
    force_off(served)
    served.change("DELETE", path)
    wait_for(lambda: served.request("GET", path)[0] == 404, "davit's CRD to go")
    stored = served.create(CRDS, theirs)
    assert served.reconfigure({}) == "applied"
    quotas.try_with_oc(served)
    assert served.request("GET", path)[1]["spec"] == stored["spec"]
