"""How the guards read their configs, and how their states are shown."""
import json

import pytest

from guards import CONFIGS, configured
from harness import FORCED_OFF, FORCED_ON, KUBE, MASTER, apiserver, arguments, nested, plugins

SPELLINGS = [
    ("ExternalIPRanger", "network.openshift.io", "ExternalIPRangerAdmissionConfig"),
    ("RestrictedEndpointsAdmission", "network.openshift.io", "RestrictedEndpointsAdmissionConfig"),
    ("ClusterResourceOverride", "autoscaling.openshift.io", "ClusterResourceOverrideConfig"),
    ("RunOnceDuration", "autoscaling.openshift.io", "RunOnceDurationConfig"),
    ("PodNodeConstraints", "scheduling.openshift.io", "PodNodeConstraintsConfig"),
    ("ImagePolicy", "image.openshift.io", "ImagePolicyConfig"),
]
AUTHORIZERS = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AuthorizationConfiguration"}


def states(davit, *configs, words=()):
    guards = json.loads(davit("explain", "-o", "json", *davit.layers(configs), *words).stdout)
    return {guard["name"]: f"{guard['state']}: {guard['why']}" for guard in guards["guards"]}


@pytest.mark.parametrize("name, group, kind", SPELLINGS)
def test_a_config_is_read_in_openshift_3s_and_4s_spelling(davit, name, group, kind):
    def entry(version):
        return {"configuration": {"apiVersion": version, "kind": kind, **CONFIGS[name]}}

    for config in ({**MASTER, **plugins({f"openshift.io/{name}": entry("v1")})},
                   {**KUBE, "admissionPluginConfig": {f"{group}/{name}": entry(f"{group}/v1")}}):
        plan = davit.plan(config)
        assert plan.findings == [] and name not in str([plan.args, plan.files])
        state = states(davit, config)[name]
        assert state.startswith("on: asked for by") and "but" not in state


@pytest.mark.parametrize("name, text, fate, words", [
    ("ExternalIPRanger", "externalIPNetworkCIDRs: ['!10.0.0.0']", "invalid", "network"),
    ("RestrictedEndpointsAdmission", "restrictedCIDRs: [10.0.0.0/33]", "invalid", "10.0.0.0/33"),
    ("RestrictedEndpointsAdmission", "restrictedCIDR: [10.0.0.0/8]", "invalid", "restrictedCIDRs"),
    ("RestrictedEndpointsAdmission", "kind: RunOnceDurationConfig", "invalid", "AdmissionConfig"),
    ("RunOnceDuration", "activeDeadlineSecondsOverride: 0", "invalid", "more than 0"),
    ("RunOnceDuration", "activeDeadlineSecondsOverride: soon", "invalid", "number"),
    ("ClusterResourceOverride", "cpuRequestToLimitPercent: 101", "invalid", "from 0 to 100"),
    ("PodNodeConstraints", "nodeSelectorLabelBlacklist: {a: b}", "invalid", "list"),
    ("ImagePolicy", "executionRules: [{onResources: [{resource: jobs}]}]", "invalid", "batch"),
    ("ImagePolicy", "resolveImages: Sometimes", "invalid", "DoNotAttempt"),
    ("ImagePolicy", "resolveImages: AttemptRewrite", "dropped", "no image is rewritten"),
    ("ImagePolicy", "executionRules: [{matchImageLabels: [{matchExpressions: [{key: a}]}]}]",
     "invalid", "operator"),
])
def test_a_mistake_is_reported_with_its_line_unless_the_guard_is_waived(davit, name, text, fate,
                                                                        words):
    config = (f"kind: MasterConfig\nadmissionConfig:\n  pluginConfig:\n    {name}:\n"
              f"      configuration:\n        apiVersion: v1\n        {text}\n")
    (finding,) = davit.plan(config).findings
    assert (finding["fate"], finding["line"]) == (fate, 7) and words in finding["message"]
    waived = davit.plan(config, words=["--without", name])
    assert waived.status == 0 and words not in str(waived.findings)


@pytest.mark.parametrize("path, value", [("projectConfig.defaultNodeSelector", "a in (b)"),
                                         ("networkConfig.externalIPNetworkCIDRs", "10.0.0.1")])
def test_a_mistake_in_a_masters_field_is_invalid(davit, path, value):
    finding = davit.plan({**MASTER, **nested(path, value)}).only("invalid")
    assert (finding["path"], finding["line"]) == (path, 4)


def test_a_config_is_read_from_the_users_own_admission_file(davit):
    davit.write({"restrictedCIDRs": ["nonsense"]}, "own/networks.yaml")
    own = davit.write({"kind": "AdmissionConfiguration", "plugins": [
        {"name": "network.openshift.io/RestrictedEndpointsAdmission", "path": "networks.yaml"}]},
        "own/admission.yaml")
    plan = davit.plan(MASTER, arguments(admission_control_config_file=str(own)))
    assert plan.only("invalid")["file"].endswith("networks.yaml")


def test_explain_says_why_each_guard_is_on_off_or_waived(davit):
    configs = [MASTER, configured("ImagePolicy"), configured("ExternalIPRanger"), plugins({
        "RunOnceDuration": FORCED_ON, "PodNodeConstraints": FORCED_OFF})]
    words = ["--without", "ExternalIPRanger"]
    found = states(davit, *configs, words=words)
    for name, start, end in (("ImagePolicy", "on: asked for by", "ImagePolicy"),
                             ("RunOnceDuration", "on: asked for by", "without a config"),
                             ("ExternalIPRanger", "waived: asked for by", "--without covers it"),
                             ("PodNodeConstraints", "off: forced off by", "PodNodeConstraints"),
                             ("Scope", "off: ", "does not ask for it")):
        assert found[name].startswith(start) and end in found[name]
    rows = [line.split()[:2] for line in
            davit("explain", *davit.layers(configs), *words).stdout.splitlines()]
    assert all([name, state.partition(":")[0]] in rows for name, state in found.items())


def test_ingress_admission_has_nothing_to_act_on(davit):
    assert davit.plan(MASTER, plugins({"IngressAdmission": FORCED_ON})).fates() == ["ignored"]


def authorizers(plan):
    assert plan["authorization-mode"] == []
    return plan.file("authorization-config")["authorizers"]


def test_scope_goes_ahead_of_the_modes_and_keeps_their_order_and_webhook(davit):
    plan = davit.plan(MASTER, arguments(
        authorization_mode="Node,Scope,Webhook,SystemMasters,RBAC",
        authorization_webhook_config_file="/w", authorization_webhook_cache_authorized_ttl="0s"))
    found = authorizers(plan)
    assert [each["name"] for each in found] == ["scope.davit.invalid", "node", "default", "rbac"]
    assert found[0]["webhook"]["failurePolicy"] == "Deny"
    assert [found[2]["webhook"][key] for key in ("authorizedTTL", "unauthorizedTTL")] == [
        "1ns", "30s"]
    assert not any("authorization-webhook" in arg for arg in plan.args)


def test_scope_goes_ahead_of_the_authorizers_of_a_file(davit):
    own = [{"type": "RBAC", "name": "r"}, {"type": "Node", "name": "nodes"}]
    path = davit.write({**AUTHORIZERS, "authorizers": own})
    config = arguments(authorization_config=str(path), authorization_mode="Scope")
    assert authorizers(davit.plan(MASTER, config))[1:] == own
    assert authorizers(davit.plan(MASTER, config, words=["--without", "Scope"])) == own


def test_scope_leaves_out_the_flags_of_a_webhook_that_is_not_used(davit):
    plan = davit.plan(MASTER, arguments(authorization_mode="Scope,RBAC",
                                        authorization_webhook_cache_authorized_ttl="1m"))
    assert plan["authorization-webhook-cache-authorized-ttl"] == [] and plan.only("ignored")


@pytest.mark.parametrize("name", ["CSIInlineVolumeSecurity", "OriginPodNodeEnvironment"])
def test_a_config_for_a_guard_that_has_none_is_invalid(davit, name):
    assert davit.plan(MASTER, configured(name, {"foo": 1})).fates() == ["invalid"]


def test_scope_is_unenforced_before_1_30(davit):
    plan = davit.plan(MASTER, arguments(authorization_mode=["Scope", "RBAC"]),
                      words=["--apiserver", apiserver("1.29")])
    assert "1.30 or later" in plan.only("unenforced")["message"]
    assert plan["authorization-mode"] == ["RBAC"]
