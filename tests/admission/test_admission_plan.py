"""The plugin lists, and the admission config."""
import pytest

from harness import FORCED_OFF, FORCED_ON, KUBE, MASTER, arguments, nested, plugins

SELECTOR = {"podNodeSelectorPluginConfig": {"shop": "a=b"}}
PINNED = ["NodeRestriction", "OwnerReferencesPermissionEnforcement", "PodNodeSelector",
          "PodTolerationRestriction"]
ENABLE, DISABLE = "enable-admission-plugins", "disable-admission-plugins"
FILE = "admission-control-config-file"
QUOTA_WEBHOOK = {"name": "ValidatingAdmissionWebhook", "configuration": {
    "apiVersion": "apiserver.config.k8s.io/v1", "kind": "WebhookAdmissionConfiguration",
    "kubeConfigFile": "${RUNTIME}/webhook.kubeconfig"}}
MUTATING_WEBHOOK = {"name": "MutatingAdmissionWebhook", "configuration": {
    **QUOTA_WEBHOOK["configuration"], "kubeConfigFile": "${RUNTIME}/mutating-webhook.kubeconfig"}}
OWN = {"kind": "Configuration", "limits": [{"qps": 5, "burst": "10", "on": True}]}


def test_switches_go_in_the_lists_and_not_in_the_file(davit):
    plan = davit.plan({**MASTER, **plugins({
        "LimitRanger": FORCED_OFF, "AlwaysPullImages": FORCED_ON, "NodeRestriction": FORCED_OFF})})
    assert plan[DISABLE] == ["LimitRanger", "NodeRestriction"]
    assert plan[ENABLE] == ["AlwaysPullImages", *PINNED[1:]]
    assert (plan.file(FILE)["plugins"], plan.findings) == ([MUTATING_WEBHOOK, QUOTA_WEBHOOK], [])


@pytest.mark.smoke
def test_configs_are_written_sorted_and_keep_their_types(davit):
    davit.write(OWN, "plugins/rate.yaml")
    plan = davit.plan({**KUBE, "admissionPluginConfig": {
        "PodNodeSelector": {"configuration": SELECTOR, "location": ""},
        "EventRateLimit": {"location": "plugins/rate.yaml", "configuration": None}}})
    assert plan.file(FILE) == {
        "apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration",
        "plugins": [{"name": "EventRateLimit", "configuration": OWN}, MUTATING_WEBHOOK,
                    {"name": "PodNodeSelector", "configuration": SELECTOR}, QUOTA_WEBHOOK]}
    assert plan[ENABLE] == ["EventRateLimit", *PINNED]


def test_a_location_file_can_force_a_plugin_off(davit):
    location = davit.write(FORCED_OFF["configuration"])
    plan = davit.plan({**MASTER, **plugins({"LimitRanger": {"location": location.name}})})
    assert plan[DISABLE] == ["LimitRanger"]


def test_the_users_own_file_is_merged_in(davit):
    own = davit.write({"kind": "AdmissionConfiguration", "plugins": [
        {"name": "ResourceQuota", "path": "quota.yaml"},
        {"name": "PodNodeSelector", "configuration": SELECTOR}]}, "own/admission.yaml")
    plan = davit.plan({**MASTER, **arguments(admission_control_config_file=str(own)), **plugins({
        "EventRateLimit": {"configuration": OWN},
        "PodNodeSelector": {"configuration": SELECTOR}})})
    assert plan.file(FILE)["plugins"] == [
        {"name": "EventRateLimit", "configuration": OWN}, MUTATING_WEBHOOK,
        {"name": "PodNodeSelector", "configuration": SELECTOR},
        {"name": "ResourceQuota", "path": f"{own.parent}/quota.yaml"}, QUOTA_WEBHOOK]
    assert "says the same" in plan.only("ignored")["message"]


RULES = {"executionRules": [{"name": "no", "reject": True}]}
IMAGES = {"name": "ImagePolicy", "configuration": RULES}


@pytest.mark.parametrize("content, overlay, words", [
    ({"plugin": [IMAGES]}, {}, "did you mean plugins?"),
    ({"plugins": [{"name": "ImagePolicy", "configuraton": RULES}]}, {}, "mean configuration?"),
    ({"plugins": [{"name": "image.openshift.io/ImagePolicy"}, IMAGES]}, {}, "would be lost"),
    ({"plugins": [{**IMAGES, "configuration": {"resolveImages": "DoNotAttempt"}}]},
     plugins({"ImagePolicy": {"configuration": RULES}}), "would be lost"),
    ({"plugins": [{"name": "PodNodeSelector", "configuration": {"a": 1}}]},
     plugins({"PodNodeSelector": {"configuration": SELECTOR}}), "would be lost"),
    ({"plugins": [{"name": "ExternalIPRanger", "configuration": {"allowIngressIP": True}}]},
     {"networkConfig": {"externalIPNetworkCIDRs": ["!10.0.0.0/8"]}}, "would be lost"),
])
def test_a_slip_in_the_users_own_file_loses_no_restriction(davit, content, overlay, words):
    own = davit.write({"kind": "AdmissionConfiguration", **content})
    plan = davit.plan(MASTER, arguments(admission_control_config_file=str(own)), overlay)
    assert words in plan.only("invalid")["message"]


@pytest.mark.parametrize("entry", [QUOTA_WEBHOOK, MUTATING_WEBHOOK], ids=["validating", "mutating"])
def test_a_webhook_plugins_config_may_be_in_a_file_of_its_own(davit, entry):
    davit.write({**entry["configuration"], "kubeConfigFile": ""}, "own/webhook.yaml")
    own = davit.write({"kind": "AdmissionConfiguration", "plugins": [
        {"name": entry["name"], "path": "webhook.yaml"}]}, "own/admission.yaml")
    plan = davit.plan({**MASTER, **arguments(admission_control_config_file=str(own))})
    assert entry in plan.file(FILE)["plugins"] and plan.findings == []


@pytest.mark.parametrize("entry", [QUOTA_WEBHOOK, MUTATING_WEBHOOK], ids=["validating", "mutating"])
def test_a_webhook_plugins_config_keeps_every_key(davit, entry):
    """Only kube-apiserver 1.36, which is not packaged, reads this one."""
    whole = {**entry["configuration"], "staticManifestsDir": "/etc/webhooks"}
    plan = davit.plan({**MASTER, **plugins({entry["name"]: {
        "configuration": {**whole, "kubeConfigFile": ""}}})})
    assert {**entry, "configuration": whole} in plan.file(FILE)["plugins"]


@pytest.mark.parametrize("name, entry, fate", [
    ("NodeDeclaredFeatureValidator", FORCED_OFF, "ignored"),
    ("NodeDeclaredFeatureValidator", FORCED_ON, "dropped"),
    ("SomethingOfTheFuture", FORCED_OFF, "ignored"),
    ("SomethingOfTheFuture", FORCED_ON, "invalid"),
    ("ServiceAcount", FORCED_OFF, "invalid")])
def test_forcing_off_a_newer_plugin_asks_for_nothing(davit, name, entry, fate):
    assert name in davit.plan({**MASTER, **plugins({name: entry})}).only(fate)["path"]


def test_the_users_own_file_is_passed_as_it_is_when_there_is_nothing_to_add(davit):
    plan = davit.plan({**MASTER, **arguments(admission_control_config_file="/a"),
                       **plugins({"ClusterResourceQuota": FORCED_OFF})}, words=["--without", "all"])
    assert plan[FILE] == ["/a"]


def test_the_typed_lists_and_the_old_argument_are_read(davit):
    plan = davit.plan({**KUBE, "admission": {"enabledPlugins": ["AlwaysPullImages"],
                                             "disabledPlugins": ["Priority"]}})
    assert (plan[ENABLE], plan[DISABLE]) == (["AlwaysPullImages", *PINNED], ["Priority"])
    plan = davit.plan({**MASTER, **arguments(admission_control="LimitRanger,AlwaysPullImages")})
    assert plan[ENABLE] == ["AlwaysPullImages", "LimitRanger", *PINNED]
    assert plan["admission-control"] == []


@pytest.mark.parametrize("entry, flags, fate", [
    ({"LimitRanger": FORCED_OFF}, {"disable_admission_plugins": "Priority"}, "invalid"),
    ({"LimitRanger": FORCED_OFF}, {"enable_admission_plugins": "LimitRanger"}, "invalid"),
    ({"AlwaysPullImages": FORCED_ON}, {"enable_admission_plugins": "Priority"}, "unenforced"),
])
def test_a_conflict_between_entry_and_argument_names_both_places(davit, entry, flags, fate):
    finding = davit.plan({**MASTER, **plugins(entry), **arguments(**flags)}).only(fate)
    assert finding["path"].startswith("admissionConfig.pluginConfig.")
    assert "apiServerArguments." in finding["message"]


@pytest.mark.parametrize("entry, flags", [
    ({"LimitRanger": FORCED_ON}, {"enable_admission_plugins": "Priority"}),
    ({"AlwaysPullImages": FORCED_OFF}, {"disable_admission_plugins": "Priority"}),
])
def test_a_replaced_list_is_no_conflict_when_the_default_agrees(davit, entry, flags):
    assert davit.plan({**MASTER, **plugins(entry), **arguments(**flags)}).findings == []


@pytest.mark.parametrize("name, entry, fate, words", [
    ("SecurityContextDeny", FORCED_ON, "unenforced", "PodSecurity"),
    ("security.openshift.io/SecurityContextConstraint", FORCED_OFF, "ignored", "forced off"),
    ("PodSecurityPolicy", FORCED_ON, "unenforced", "PodSecurity"),
    ("PodPreset", FORCED_ON, "dropped", "presets"),
    ("BuildDefaults", {"configuration": OWN}, "ignored", "OpenShift"),
    ("config.openshift.io/ValidateSomethingNew", FORCED_ON, "dropped", "own resource types"),
    ("future.openshift.io/SomethingNew", FORCED_ON, "unenforced", "may be a restriction"),
    ("LimitRange", FORCED_OFF, "invalid", "did you mean LimitRanger?"),
    ("openshift.io/ImagePolicyy", FORCED_ON, "invalid", "did you mean ImagePolicy?"),
    ("LimitRanger", {"configuration": {"disable": True}}, "invalid", "DefaultAdmissionConfig"),
    ("AlwaysDeny", {"configuration": {"kind": "DefaultAdmissionConfig", "disabled": True}},
     "invalid", "did you mean disable?"),
    ("LimitRanger", {"disable": True}, "invalid", "no such field"),
    ("LimitRanger", {"location": "absent.yaml"}, "invalid", "absent.yaml: No such file"),
    ("PodSecurity", nested("configuration.defaults.enforce", "x"), "invalid", "not a level"),
])
def test_a_plugin_gets_its_fate(davit, name, entry, fate, words):
    plan = davit.plan({**MASTER, **plugins({name: entry})})
    (finding,) = plan.findings
    assert finding["fate"] == fate and words in finding["message"]
    if fate == "invalid":
        assert (plan.status, plan.args) == (1, [])
    else:
        assert name not in plan[ENABLE] + plan[DISABLE]
    assert name not in str(plan.files)


def test_a_misspelt_plugin_in_the_users_own_file_is_invalid(davit):
    own = davit.write({"kind": "AdmissionConfiguration", "plugins": [
        {"name": "PodSecurty", "configuration": {"defaults": {"enforce": "restricted"}}}]})
    plan = davit.plan({**MASTER, **arguments(admission_control_config_file=str(own))})
    assert "did you mean PodSecurity?" in plan.only("invalid")["message"]
