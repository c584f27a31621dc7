"""Repeated keys, unknown fields and other slips that would lose a part of a config."""
import pytest

from guards import configured, container_pod
from harness import FORCED_OFF, FORCED_ON, MASTER, arguments, nested, plugins

HEADER = "apiVersion: v1\nkind: MasterConfig\n"
RULES = {"executionRules": [{"name": "bad", "reject": True, "matchRegistries": ["bad.invalid"]}]}


@pytest.mark.parametrize("first, second", [
    ("admissionConfig: {pluginConfig: {AlwaysPullImages: {}}}",
     "admissionConfig: {pluginConfig: {LimitRanger: {}}}"),
    ("admissionConfig: {pluginConfig: {AlwaysPullImages: {}}}", "admissionConfig:"),
    ("admissionConfig: {pluginConfig: {AlwaysPullImages: {}}}", "AdmissionConfig:"),
    ("corsAllowedOrigins: [a.test, b.test]", "corsAllowedOrigins: [a.test]"),
    ("servingInfo: {clientCA: a.crt}", "ServingInfo: {clientca: b.crt}"),
    ("kubernetesMasterConfig: {apiServerArguments: {profiling: false,",
     "  --profiling: true}}"),
    ("kubernetesMasterConfig: {apiServerArguments: {profiling: false},",
     "  apiServerArguments: {v: 2}}"),
    ("projectConfig: {securityAllocator: {mcsLabelsPerProject: 5,",
     "  MCSLabelsPerProject: 6}, defaultNodeSelector: a=b}"),
    ("admissionConfig: {pluginConfig: {RunOnceDuration: {configuration: "
     "{activeDeadlineSecondsOverride: 5}},",
     "  openshift.io/RunOnceDuration: {configuration: {activeDeadlineSecondsOverride: 6}}}}"),
])
def test_a_repeat_that_loses_a_value_is_invalid_and_gives_both_lines(davit, first, second):
    finding = davit.plan(f"{HEADER}{first}\n{second}\n").only("invalid")
    assert finding["line"] == 4 and "repeats line 3" in finding["message"]


@pytest.mark.parametrize("first", [
    "", "{}", "null", "{clientCA: a.crt}", '{certFile: "", clientCA: "a.crt"}'])
def test_a_repeat_that_loses_nothing_is_no_problem(davit, first):
    later = "servingInfo: {clientCA: a.crt, minTLSVersion: VersionTLS13}\n"
    plan = davit.plan(f"{HEADER}servingInfo: {first}\n{later}")
    assert plan.fates() == ["ignored"] and plan.args == davit.plan(HEADER + later).args


def test_a_repeat_is_found_in_a_file_that_the_config_draws_in(davit):
    path = davit.write("executionRules: [{name: a, reject: true}]\nexecutionRules: []\n")
    finding = davit.plan(MASTER, plugins({"ImagePolicy": {"location": str(path)}})).only("invalid")
    assert (finding["file"], finding["line"]) == (str(path), 2)


@pytest.mark.parametrize("overlay, path, meant", [
    ({"admisionConfig": {}}, "admisionConfig", "admissionConfig"),
    (nested("etcdConfig.servingInfo.clientCAFile", "ca.crt"),
     "etcdConfig.servingInfo.clientCAFile", "mean clientCA?"),
    (configured("image.openshift.io/ImagePolicy", {"executionRule": []}),
     "admissionConfig.pluginConfig.image.openshift.io/ImagePolicy.configuration.executionRule",
     "mean executionRules?"),
    (configured("ImagePolicy", {"executionRules": [{"name": "a", "rejects": True}]}),
     "admissionConfig.pluginConfig.ImagePolicy.configuration.executionRules[0].rejects", "reject?"),
    (configured("PodNodeSelector", {"podNodeSelectorPluginConfg": {}}),
     "admissionConfig.pluginConfig.PodNodeSelector.configuration.podNodeSelectorPluginConfg",
     "mean podNodeSelectorPluginConfig?"),
    (configured("OriginPodNodeEnvironment", {"selector": "a=b"}),
     "admissionConfig.pluginConfig.OriginPodNodeEnvironment.configuration.selector", "remove it"),
    ({**configured("ImagePolicy", {"executionRules": [{"matchIntegratedRegistry": True}]}),
      "imagePolicyConfig": {"internalRegistryHostnme": "a"}},
     "imagePolicyConfig.internalRegistryHostnme", "internalRegistryHostname"),
    ({"storageConfig": {}}, "storageConfig", "see etcdClientInfo"),
])
def test_an_unknown_field_is_refused_until_its_path_is_waived(cluster, overlay, path, meant):
    result = cluster.command("check", overlay)
    assert result.returncode == 1 and f"{path}: no such field" in result.stderr
    assert meant in result.stderr.partition("no such field")[2] and "--without" in result.stderr
    assert cluster.command("check", overlay, words=["--without", "other"]).returncode == 1
    assert cluster.command("check", overlay, words=["--strict", "--without", path]).returncode == 0


def test_a_waived_field_leaves_the_rest_of_its_guard_in_force(davit):
    config = davit.write({**MASTER, **configured("ImagePolicy", {**RULES, "newer": 1})})
    words = ["admit", "-c", config, "-f", davit.write(container_pod("bad.invalid/image"))]
    result = davit(*words)
    assert (result.returncode, result.stdout) == (1, "") and "no such field" in result.stderr
    result = davit(*words, "--without",
                   "admissionConfig.pluginConfig.ImagePolicy.configuration.newer")
    assert result.returncode == 1 and "1 refused" in result.stdout


@pytest.mark.parametrize("overlays, words", [
    ([configured("ClusterResourceOverride", {"cpuRequestToLimitPercent": 200})], "from 0 to 100"),
    ([configured("ImagePolicy", RULES), plugins({"ImagePolicy": FORCED_ON})], "has no effect"),
    ([configured("ImagePolicy", {"executionRules": [{"onResources": [{"resource": "jobs"}]}]})],
     "matches nothing"),
    ([arguments(encryption_provider_config=["/a", "/b"])], "takes one value"),
    (["admissionConfig: {pluginConfig: {ImagePolicy: {configuration: {executionRules: "
      "[{reject: true, matchRegistries: [“bad.invalid”]}]}}}}"], "curly"),
])
def test_a_restriction_that_would_do_nothing_is_invalid(davit, overlays, words):
    assert words in davit.plan(MASTER, *overlays).only("invalid")["message"]


def test_an_overlay_may_force_off_a_plugin_that_has_a_config(cluster):
    overlays = configured("ImagePolicy", RULES), plugins({"ImagePolicy": FORCED_OFF})
    assert cluster.command("check", *overlays, words=["--strict"]).returncode == 0


def test_a_disabled_version_that_an_argument_brings_back_is_unenforced(davit):
    disabled = nested("kubernetesMasterConfig.disabledAPIGroupVersions", {"batch": ["v1"]})
    plan = davit.plan(MASTER, disabled, arguments(runtime_config="api/beta=true"))
    assert plan.only("unenforced")["without"] == "disabledAPIGroupVersions"
    plan = davit.plan(MASTER, disabled, arguments(runtime_config="api/beta=true,batch/v1=false"))
    assert plan.fates() == ["ignored"]


def test_a_reload_refuses_a_second_section_and_the_guard_stays(cluster, davit):
    overlay = davit.write(configured("ImagePolicy", RULES))
    server = cluster.run(overlay)
    children = server.children
    overlay.write_text(overlay.read_text() + "admissionConfig: {pluginConfig: {LimitRanger: {}}}\n")
    outcome = server.reload()
    assert outcome["result"] == "refused" and "repeats line 1" in outcome["reason"]
    guards = {guard["name"]: guard["state"] for guard in server.snapshot()["guards"]}
    assert guards["ImagePolicy"] == "on" and server.children == children
    server.stop()


@pytest.mark.parametrize("group, resource, is_slip", [
    ("", "pod", True), ("", "Pods", True), ("v1", "pods", True), ("", "deployments", True),
    ("apps", "deployment", True), ("apps/v1", "deployments", True), ("batch", "CronJob", True),
    ("", "pods", False), ("", "builds", False), ("batch", "jobs", False), ("", "nodes", False),
    ("extensions", "deployments", False), ("batch.volcano.sh", "jobs", False),
    ("", "deploymentconfigs", False), ("", "replicationcontrollers", False),
    ("apps", "replicasets", False)])
def test_an_image_rule_that_nearly_names_a_resource_is_refused(davit, group, resource, is_slip):
    plan = davit.plan(MASTER, configured("ImagePolicy", {"executionRules": [
        {"name": "a", "onResources": [{"group": group, "resource": resource}]}]}))
    assert plan.fates().count("invalid") == is_slip


def test_a_misspelt_waiver_is_refused(cluster):
    result = cluster.command("check", words=["--without", "SecurityContextConstraints"])
    assert result.returncode == 1 and "did you mean SecurityContextConstraint?" in result.stderr
    assert cluster.command("check", words=["--without", "scope,other"]).returncode == 0


def test_an_overlay_that_spells_a_guard_otherwise_loses_no_rule(davit):
    overlay = configured("image.openshift.io/ImagePolicy", {"resolveImages": "DoNotAttempt"})
    plan = davit.plan(MASTER, configured("ImagePolicy", RULES), overlay)
    assert "would be lost" in plan.only("invalid")["message"]
