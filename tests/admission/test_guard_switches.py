"""Which guards a config turns on."""
import json

import pytest

from guards import configured
from harness import FORCED_OFF, FORCED_ON, KUBE, MASTER, apiserver, arguments, nested, plugins
from sccs import HOOK, WAIVED

SCC = "SecurityContextConstraint"
OBJECTS = "security.openshift.io/ValidateSecurityContextConstraints"
ASKING = [{}, plugins({SCC: FORCED_ON}), plugins({f"openshift.io/{SCC}": {}}),
          arguments(enable_admission_plugins=[f"security.openshift.io/{SCC}"])]
# Those that have something to do without a config of their own.
ACTIVE = {SCC, "SCCExecRestrictions", "OriginPodNodeEnvironment", "CSIInlineVolumeSecurity",
          "RestrictSubjectBindings"}
NETWORK = {"ExternalIPRanger", "RestrictedEndpointsAdmission"}


def states(davit, *configs, words=()):
    guards = json.loads(davit("explain", "-o", "json", *davit.layers(configs), *words).stdout)
    return {guard["name"]: guard["state"] for guard in guards["guards"]}


def lost(plan):
    return {finding["without"] for finding in plan.findings if finding["fate"] == "unenforced"}


@pytest.mark.parametrize("kind, active", [(MASTER, ACTIVE | NETWORK), (KUBE, ACTIVE)])
def test_every_admission_guard_is_on_unnamed_in_both_kinds_of_config(davit, kind, active):
    found = states(davit, kind)
    assert {name for name, state in found.items() if state != "on"} == {
        "Scope", "ProjectAccess", "RouteHostAssignment"}
    assert davit.plan(kind).findings == []
    assert lost(davit.plan(kind, words=["--without", "all"])) == active


@pytest.mark.parametrize("asking", ASKING)
def test_a_guard_is_on_unless_it_is_waived_or_cannot_be_called(davit, asking):
    assert davit.plan(MASTER, asking).findings == []
    finding = davit.plan(MASTER, asking, words=["--without", SCC]).only("unenforced")
    assert finding["without"] == SCC and "davit can enforce this" in finding["message"]
    assert states(davit, MASTER, asking, words=["--without", "all"])[SCC] == "waived"
    plan = davit.plan(MASTER, asking, plugins({"MutatingAdmissionWebhook": FORCED_OFF}))
    assert lost(plan) == ACTIVE | NETWORK and "one is off" in plan.findings[0]["message"]


def test_routes_are_served_only_if_the_config_names_their_host_assignment(davit):
    def domain(name):
        return configured("route.openshift.io/RouteHostAssignment", {"domain": name})

    assert states(davit, MASTER, domain("apps.example"))["RouteHostAssignment"] == "on"
    assert davit.plan(MASTER, domain("apps.example")).findings == []
    assert "not a DNS name" in davit.plan(MASTER, domain("*.example")).only("invalid")["message"]


def test_cluster_quota_is_not_lost_unasked_either(davit):
    plan = davit.plan(MASTER, plugins({"ValidatingAdmissionWebhook": FORCED_OFF}))
    assert "ClusterResourceQuota" in lost(plan)


def test_a_config_in_the_users_own_file_needs_no_other_mention(davit):
    entry = configured("RunOnceDuration")["admissionConfig"]["pluginConfig"]["RunOnceDuration"]
    own = davit.write({"kind": "AdmissionConfiguration", "plugins": [
        {"name": "autoscaling.openshift.io/RunOnceDuration", **entry}]})
    plan = davit.plan(MASTER, arguments(admission_control_config_file=str(own)),
                      words=["--without", "RunOnceDuration"])
    assert lost(plan) == {"RunOnceDuration"}


@pytest.mark.parametrize("path, value, names", [
    ("projectConfig.securityAllocator", {"mcsLabelsPerProject": 5}, [SCC, "SCCExecRestrictions"]),
    ("projectConfig.defaultNodeSelector", "a=b", ["OriginPodNodeEnvironment"]),
    ("networkConfig.externalIPNetworkCIDRs", ["192.0.2.0/24"], ["ExternalIPRanger"]),
])
def test_a_guards_field_does_not_keep_it_on(davit, path, value, names):
    configs = MASTER, nested(path, value)
    assert davit.plan(*configs).findings == []
    off = plugins(dict.fromkeys(names, FORCED_OFF))
    assert states(davit, *configs, off)[names[0]] == "off"
    finding = davit.plan(*configs, off).findings[0]
    assert (finding["path"], finding["fate"]) == (path, "ignored")


def test_the_guards_of_scc_objects_follow_the_main_one(davit):
    named = plugins({OBJECTS: FORCED_ON})
    assert davit.plan(MASTER, named).fates() == []
    assert "dropped" in davit.plan(MASTER, named, plugins({SCC: FORCED_OFF})).fates()


def test_scope_as_a_plugin_is_on_where_it_can_be_and_lost_only_with_a_token_webhook(davit):
    configs, old = (MASTER, plugins({"Scope": {}})), ["--apiserver", apiserver("1.29")]
    assert [states(davit, *configs)[name] for name in ("Scope", "ProjectAccess")] == ["on"] * 2
    assert states(davit, *configs, words=["--without", "ProjectAccess"])["ProjectAccess"] != "on"
    assert davit.plan(*configs, words=old).fates() == ["ignored"]
    webhook = nested("authConfig.webhookTokenAuthenticators", [{"configFile": "/a"}])
    assert lost(davit.plan(*configs, webhook, words=old)) == {"Scope"}


@pytest.mark.parametrize("field, value, words", [
    ("uidAllocatorRange", "1000-2000", "write it like 1000000000-"),
    ("uidAllocatorRange", "1000-2000/5000", "fit in the range"),
    ("mcsAllocatorRange", "s0", "write it like s0:/2"),
    ("mcsAllocatorRange", "s0:/3,2", "categories"),
    ("mcsLabelsPerProject", -1, "from 1"),
])
def test_a_bad_allocator_is_invalid_unless_it_is_waived(davit, field, value, words):
    config = {**MASTER, **nested(f"projectConfig.securityAllocator.{field}", value)}
    finding = davit.plan(config).only("invalid")
    assert finding["line"] == 5 and words in finding["message"]
    assert davit.plan(config, words=WAIVED).status == 0


def test_skipping_the_guards_hook_is_refused(cluster):
    words = ["--skip-hook", HOOK]
    assert cluster.command("check", words=[*words, "--without", "all"]).returncode == 0
    result = cluster.command("check", words=words)
    assert result.returncode == 1 and "use --without" in result.stderr
