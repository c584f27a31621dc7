"""Turning cluster quota off and on, and what it does to the admission config."""
import json

import pytest

import quotas
from harness import (FORCED_OFF, FORCED_ON, MASTER, UNGUARDED, arguments, free_port, plugins,
                     wait_for)
from quotas import QUOTAS, REGISTRATION, namespace, pod, quota

NAMES = ["openshift.io/ClusterResourceQuota", "quota.openshift.io/ClusterResourceQuota",
         "quota.openshift.io/ValidateClusterResourceQuota"]
FILE = "admission-control-config-file"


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


def test_the_users_webhook_kubeconfig_is_kept_beside_davits_user(cluster, davit):
    port = free_port()
    davit.write("hunter2", "hooks/token")
    theirs = davit.write({"apiVersion": "v1", "kind": "Config", "users": [
        {"name": "*", "user": {"tokenFile": "token"}}]}, "hooks/kubeconfig")
    davit.write({"apiVersion": "apiserver.config.k8s.io/v1", "kubeConfigFile": str(theirs),
                 "kind": "WebhookAdmissionConfiguration"}, "hooks/plugin.yaml")
    admission = davit.write({"kind": "AdmissionConfiguration", "plugins": [
        {"name": "ValidatingAdmissionWebhook", "path": "plugin.yaml"}]}, "hooks/admission.yaml")
    cluster.run(arguments(admission_control_config_file=str(admission)),
                words=["--webhook-port", port])
    (copy,) = (davit.folder / "tmp").glob("*/*/webhook.kubeconfig")
    merged = json.loads(copy.read_text())
    assert [user["name"] for user in merged["users"]] == ["*", f"127.0.0.1:{port}"]
    assert merged["users"][0]["user"] == {"tokenFile": f"{theirs.parent}/token"}
    assert "current-context" not in merged


@pytest.mark.parametrize("overlay, words", [
    (plugins({NAMES[1]: FORCED_OFF}), []), ({}, ["--skip-hook", quotas.HOOK])])
def test_turned_off_it_takes_its_registration_away_and_writes_nothing(cluster, overlay, words):
    server = cluster.run(quotas.NO_SERVICE_ACCOUNTS)
    pods = namespace(cluster, "a", "off")
    frozen = quotas.create(cluster, "off", {"pods": "0"})
    server.stop()

    server = cluster.run(quotas.NO_SERVICE_ACCOUNTS, overlay, words=words)
    assert cluster.request("GET", REGISTRATION)[0] == 404
    wait_for(lambda: cluster.request("POST", pods, pod("a"))[0] == 201, "the rule to lapse")
    cluster.create(QUOTAS, quota("invalid", {"pods": "0"}, selector={}))
    assert quotas.status(cluster, "off") == frozen
    server.stop()

    server = cluster.run(quotas.NO_SERVICE_ACCOUNTS)
    wait_for(lambda: quotas.used(cluster, "off") == {"pods": "1"}, "the count")
    assert "ClusterResourceQuota invalid: not enforced: spec.selector: has no terms" in server.log
    assert "exceeded quota: off" in cluster.request("POST", pods, pod("b"))[1]["message"]
    server.stop()
