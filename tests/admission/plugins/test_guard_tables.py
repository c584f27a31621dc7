"""Each guard by table, through `davit admit -c`. A case expects a refusal's words, or settings."""
import pytest

from guards import (configured, container_pod, csi_driver, csi_pod, deployment, endpoint_slice,
                    endpoints, grant, manifest, restriction, role_binding, service)
from harness import MASTER, nested
from sccs import WAIVED, admit

DIGEST = "sha256:" + "a" * 64
SELECTOR = "openshift.io/node-selector"
DEADLINE = "openshift.io/active-deadline-seconds-override"
ENFORCE = "pod-security.kubernetes.io/enforce"


def shop(annotations=None, labels=None):
    return manifest("v1", "Namespace", "shop",
                    {"annotations": annotations or {}, "labels": labels or {}})


def judge(davit, configs, objects, expected):
    """The last object is the one that counts."""
    report = admit(davit, *objects, words=["-n", "shop", *WAIVED,
                                           *davit.layers([MASTER, *configs])])
    assert report["problems"] == []
    result = report["workloads"][-1]
    if isinstance(expected, str):
        assert not result["admitted"] and expected in result["message"]
    else:
        assert result["admitted"], result["message"]
        assert {each["field"]: each["value"] for each in result["sets"]} == expected
    return result


@pytest.mark.parametrize("objects, expected", [
    ([service()], {}),
    ([service("192.0.2.1")], {}),
    ([service("::ffff:192.0.2.1")], {}),
    ([service("192.0.2.1", "192.0.2.200")], "externalIPs[1]: Forbidden: externalIP is not allowed"),
    ([service("192.0.002.200")], "is not allowed"),
    ([service("2001:db8::1")], "is not allowed"),
    ([service("host")], "must be a valid address"),
    ([*grant("r", ["network.openshift.io"], ["service/externalips"], ["create"]),
      service("198.51.100.1")], {}),
])
def test_external_ips(davit, objects, expected):
    judge(davit, [configured("ExternalIPRanger")], objects, expected)


def test_routes_are_judged_without_a_config_too_and_for_a_projects_admin(davit):
    def route(name, **spec):
        return manifest("route.openshift.io/v1", "Route", name, spec={"to": {"name": "x"}, **spec})

    own = route("own", host="a.example", tls={"externalCertificate": {"name": "s"}})
    report = admit(davit, own, route("path", path="api"), route("w" * 60), words=["-n", "shop"])
    assert [[error["field"] for error in each["errors"]] for each in report["workloads"]] == [
        [], ["spec.path"], ["spec.host"]]
    judge(davit, [configured("RouteHostAssignment", {"domain": "apps.example"})],
          [route("web", to={"kind": "Service", "name": "x", "weight": 1}, wildcardPolicy="None")],
          {"spec.host": "web-shop.apps.example",
           "metadata.annotations": {"openshift.io/host.generated": "true"}})


@pytest.mark.parametrize("networks, expected", [
    (["192.0.2.0/24"], {}), (["198.51.100.0/24"], "not allowed"), (["!10.0.0.0/8"], "disabled")])
def test_external_ips_from_openshift_3s_field(davit, networks, expected):
    judge(davit, [nested("networkConfig.externalIPNetworkCIDRs", networks)],
          [service("192.0.2.1")], expected)


@pytest.mark.parametrize("objects, expected", [
    ([endpoints("192.0.2.1")], {}),
    ([endpoints("10.129.0.1")], "endpoint address 10.129.0.1 is not allowed"),
    ([endpoints("10.129.0.1", key="notReadyAddresses")], "address 10.129.0.1 is not allowed"),
    ([endpoints("169.254.169.254")], "is not allowed"),
    ([endpoints("192.0.2.1", 22623)], "endpoint port TCP:22623 is not allowed"),
    ([endpoints("192.0.2.1", 22623, protocol="UDP")], {}),
    ([endpoint_slice("fd01::1")], "endpoint address fd01::1 is not allowed"),
    ([endpoint_slice("fd02::1")], {}),
    ([endpoint_slice("192.0.2.1", 22624)], "port TCP:22624"),
    ([*grant("r", [""], ["endpoints/restricted"], ["create"]), endpoints("10.129.0.1")], {}),
    ([*grant("r", [""], ["endpoints/restricted"], ["create"]), endpoint_slice("10.129.0.1")],
     "is not allowed"),
])
def test_restricted_endpoints(davit, objects, expected):
    judge(davit, [configured("RestrictedEndpointsAdmission")], objects, expected)


@pytest.mark.parametrize("address, expected", [
    ("10.1.0.1", "not allowed"), ("172.30.0.1", "not allowed"), ("10.2.0.1", {})])
def test_restricted_endpoints_from_openshift_3s_networks(davit, address, expected):
    config = {"networkConfig": {"clusterNetworks": [{"cidr": "10.1.0.0/16", "hostSubnetLength": 9}],
                                "serviceNetworkCIDR": "172.30.0.0/16"},
              **nested("admissionConfig.pluginOrderOverride", ["RestrictedEndpointsAdmission"])}
    judge(davit, [config], [endpoints(address)], expected)


def node(**labels):
    return manifest("v1", "Node", "n", {"labels": labels})


@pytest.mark.parametrize("objects, expected", [
    ([container_pod()], {"spec.nodeSelector": {"tier": "app"}}),
    ([deployment(container_pod())], {"spec.template.spec.nodeSelector": {"tier": "app"}}),
    ([container_pod(nodeSelector={"disk": "ssd"})], {"spec.nodeSelector.tier": "app"}),
    ([container_pod(nodeSelector={"tier": "infra"})], "conflicts with its project"),
    ([shop({SELECTOR: ""}), container_pod(nodeSelector={"tier": "infra"})], {}),
    ([shop({SELECTOR: "a=b, c=d"}), container_pod()], {"spec.nodeSelector": {"a": "b", "c": "d"}}),
    ([shop({SELECTOR: "a in (b)"}), container_pod()], f"annotation {SELECTOR} of namespace shop"),
    ([shop({"scheduler.alpha.kubernetes.io/node-selector": "a=b"}), container_pod()], {}),
    ([node(tier="infra"), container_pod(nodeName="n")], "pod node name conflicts"),
    ([node(tier="app"), container_pod(nodeName="n")], {"spec.nodeSelector": {"tier": "app"}}),
    ([container_pod(nodeName="n")], 'node "n" not found'),
])
def test_node_environment(davit, objects, expected):
    judge(davit, [nested("projectConfig.defaultNodeSelector", "tier=app")], objects, expected)


@pytest.mark.parametrize("objects, expected", [
    ([container_pod(nodeSelector={"disk": "ssd"})], {}),
    ([container_pod(nodeName="n")], "node selection by nodeName is prohibited"),
    ([container_pod(nodeSelector={"rack": "1"})], "by label(s) [rack] is prohibited"),
    ([container_pod(nodeName="n", nodeSelector={"rack": "1"})], "nodeName and label(s) [rack]"),
    ([*grant("r", [""], ["pods/binding"], ["create"]), container_pod(nodeName="n")], {}),
])
def test_node_constraints(davit, objects, expected):
    judge(davit, [configured("PodNodeConstraints")], objects, expected)


@pytest.mark.parametrize("annotations, spec, expected", [
    ({}, {}, None),
    ({}, {"restartPolicy": "Never"}, 600),
    ({}, {"restartPolicy": "OnFailure", "activeDeadlineSeconds": 601}, 600),
    ({}, {"restartPolicy": "Never", "activeDeadlineSeconds": 5}, None),
    ({DEADLINE: "900"}, {"restartPolicy": "Never"}, 900),
    ({DEADLINE: "soon"}, {"restartPolicy": "Never"}, "cannot parse the ActiveDeadlineSeconds"),
    ({DEADLINE: "soon"}, {}, None),
])
def test_run_once(davit, annotations, spec, expected):
    if not isinstance(expected, str):
        expected = {"spec.activeDeadlineSeconds": expected} if expected else {}
    judge(davit, [configured("RunOnceDuration")], [shop(annotations), container_pod(**spec)],
          expected)


def least(**minimum):
    return manifest("v1", "LimitRange", spec={"limits": [{"type": "Container", "min": minimum}]})


@pytest.mark.parametrize("others, limits, cpu_limit, requests", [
    ([], {"memory": "1Gi"}, "2", {"cpu": "500m", "memory": "512Mi"}),
    ([], {"memory": "1G", "cpu": "9"}, "1862m", {"cpu": "465m", "memory": "500M"}),
    ([], {"cpu": "2m"}, None, {"cpu": "1m"}),
    ([least(cpu="1", memory="600Mi")], {"memory": "1Gi"}, "2", {"cpu": "1", "memory": "600Mi"}),
    ([shop({"autoscaling.openshift.io/cluster-resource-override-enabled": "false"})],
     {"memory": "1Gi"}, None, None),
    ([], {}, None, None),
])
def test_resource_override(davit, others, limits, cpu_limit, requests):
    report = admit(davit, *others, container_pod(resources={"limits": limits, "requests": {}}),
                   words=["-n", "shop", *WAIVED,
                          *davit.layers([MASTER, configured("ClusterResourceOverride")])])
    found = {}
    for each in report["workloads"][0]["sets"]:
        field = each["field"].removeprefix("spec.containers[0].resources.")
        values = each["value"] if isinstance(each["value"], dict) else {"": each["value"]}
        found.update({f"{field}.{key}".rstrip("."): value for key, value in values.items()})
    assert found.pop("limits.cpu", None) == cpu_limit
    assert found == {f"requests.{key}": value for key, value in (requests or {}).items()}


@pytest.mark.parametrize("level, profile, expected", [
    ("baseline", "baseline", {}),
    ("baseline", "privileged", "enforce level that is lower than privileged"),
    ("restricted", "baseline", "lower than baseline"),
    (None, "restricted", {}),
    (None, "baseline", "lower than baseline"),
    ("baseline", None, "lower than privileged"),
    ("privileged", None, {}),
    ("baseline", "safe", "invalid label"),
    ("lax", "restricted", "invalid policy found on namespace shop"),
])
@pytest.mark.parametrize("wrap", [dict, deployment])
def test_csi_volumes(davit, wrap, level, profile, expected):
    objects = [shop(labels=level and {ENFORCE: level}), wrap(csi_pod("d"))]
    result = judge(davit, [configured("CSIInlineVolumeSecurity")],
                   [csi_driver("d", profile)] * bool(profile) + objects, expected)
    # The warn level is the default, restricted.
    assert not result["admitted"] or bool(result["warnings"]) == (profile != "restricted")


def image(**metadata):
    return manifest("image.openshift.io/v1", "Image", DIGEST, metadata)


ONLY_OURS = {"matchRegistries": ["ours.invalid"]}
DENIED = {"reject": True, "matchImageAnnotations": [{"key": "deny", "value": "true"}]}
PROHIBITED = "image: Forbidden: this image is prohibited by policy"


@pytest.mark.parametrize("rule, objects, expected", [
    (ONLY_OURS, [container_pod("ours.invalid/a")], {}),
    (ONLY_OURS, [container_pod("ours.invalid.example/a")], PROHIBITED),
    (ONLY_OURS, [container_pod("ours/a")], PROHIBITED),
    (ONLY_OURS, [container_pod("ours.invalid/a", initContainers=[{"name": "i", "image": "a"}])],
     f"spec.initContainers[0].{PROHIBITED}"),
    (ONLY_OURS, [shop(labels={"openshift.io/run-level": "1"}), container_pod("a")], {}),
    ({**ONLY_OURS, "reject": True, "invertMatch": True}, [container_pod("a")], PROHIBITED),
    ({**ONLY_OURS, "reject": True, "onResources": [{"group": "apps", "resource": "deployments"}]},
     [deployment(container_pod("ours.invalid/a"))], "spec.template.spec.containers[0].image"),
    ({**ONLY_OURS, "reject": True}, [shop({"alpha.image.policy.openshift.io/ignore-rules": "q,r"}),
                                     container_pod("ours.invalid/a")], {}),
    ({**ONLY_OURS, "reject": True, "ignoreNamespaceOverride": True},
     [shop({"alpha.image.policy.openshift.io/ignore-rules": "r"}), container_pod("ours.invalid/a")],
     PROHIBITED),
    (DENIED, [image(annotations={"deny": "true"}), container_pod(f"a@{DIGEST}")], PROHIBITED),
    (DENIED, [image(annotations={"deny": "no"}), container_pod(f"a@{DIGEST}")], {}),
    ({**DENIED, "skipOnResolutionFailure": True}, [container_pod("a:1")], {}),
    ({"matchImageLabels": [{"matchLabels": {"ok": "yes"}}]},
     [image(labels={"ok": "yes"}), container_pod(f"a@{DIGEST}")], {}),
    ({"matchImageLabels": [{"matchLabels": {"ok": "yes"}}]}, [container_pod("a:1")],
     "could not be resolved"),
])
def test_image_policy(davit, rule, objects, expected):
    judge(davit, [configured("ImagePolicy", {"executionRules": [{"name": "r", **rule}]})],
          objects, expected)


USERS = restriction("u", userrestriction={"users": ["ann"], "groups": ["team"],
                                          "labels": [{"matchLabels": {"staff": "yes"}}]})
ACCOUNTS = restriction("a", serviceaccountrestriction={"serviceaccounts": [{"name": "app"}],
                                                       "namespaces": ["ci"]})
TEAM = manifest("user.openshift.io/v1", "Group", "team", users=["bob"])


@pytest.mark.parametrize("objects, expected", [
    ([role_binding("User", "eve")], {}),
    ([USERS, role_binding("User", "ann")], {}),
    ([USERS, role_binding("User", "eve")], 'to User "eve" are not allowed in project "shop"'),
    ([USERS, TEAM, role_binding("User", "bob")], {}),
    ([USERS, manifest("user.openshift.io/v1", "User", "cy", {"labels": {"staff": "yes"}}),
      role_binding("User", "cy")], {}),
    ([USERS, role_binding("Group", "team")], 'Group "team"'),
    ([USERS, restriction("g", grouprestriction={"groups": ["team"]}),
      role_binding("Group", "team")], {}),
    ([ACCOUNTS, role_binding("ServiceAccount", "app")], {}),
    ([ACCOUNTS, role_binding("ServiceAccount", "app", namespace="other")], 'Account "app"'),
    ([ACCOUNTS, role_binding("ServiceAccount", "any", namespace="ci")], {}),
    ([restriction("empty"), role_binding("User", "ann")], "Restriction empty is invalid"),
])
def test_subject_bindings(davit, objects, expected):
    judge(davit, [configured("RestrictSubjectBindings")], objects, expected)


def test_a_refusal_names_its_guard_and_line_and_a_waiver_lifts_it(davit):
    path = davit.write("apiVersion: v1\nkind: Service\nmetadata: {name: s}\nspec:\n"
                       "  externalIPs:\n  - 192.0.2.1\n  - 198.51.100.1\n")
    words = ["admit", "-f", path, *davit.layers([MASTER, configured("ExternalIPRanger")])]
    result = davit(*words)
    assert result.returncode == 1 and f"{path}:7: spec.externalIPs[1]" in result.stdout
    assert "ExternalIPRanger" in result.stdout
    assert davit(*words, "--without", "ExternalIPRanger").returncode == 0
