"""Every setting has a fate, and the binary is asked what it accepts."""
import os

import pytest

from harness import KUBE, MASTER, VERSIONS, apiserver, arguments, nested, script


def with_arguments(**flags):
    return {**MASTER, **arguments(**flags)}


@pytest.mark.parametrize("setting, fate, words", [
    ({"dnsConfig": {"bindAddress": "0.0.0.0:53"}}, "ignored", "DNS"),
    (nested("kubernetesMasterConfig.controllerArguments", {"a": ["b"]}), "ignored", "controller"),
    ({"oauthConfig": {"masterURL": "https://a"}}, "dropped", "OAuth"),
    ({"servingInfo": {"certFiel": "a"}}, "invalid", "did you mean certFile?"),
    ({"apiServerArguments": {"v": ["2"]}}, "invalid", "kubernetesMasterConfig.apiServerArguments"),
    ({"authConfig": {"oauthMetadataFile": "/a"}}, "dropped", "only the front door serves this"),
    (nested("authConfig.webhookTokenAuthenticators", [{"configFile": "/a"}, {"configFile": "/b"}]),
     "dropped", "only the first"),
    ({"corsAllowedOrigins": [".*"]}, "dropped", "pin both ends"),
    (arguments(insecure_port="0"), "ignored", "no such flag"),
    (arguments(insecure_port="8080"), "dropped", "only over TLS"),
    (arguments(kubelet_https=True), "ignored", "no such flag"),
    (arguments(cloud_provider="aws"), "dropped", "cloud controller"),
    (arguments(runtime_config="api/v2=true"), "dropped", "not among the API versions"),
    (arguments(runtime_config="apps=false"), "invalid", "GROUP/VERSION"),
    (arguments(storage_media_type="application/xml"), "invalid", "does not take"),
    (arguments(event_ttl=["1h", "1h"]), "dropped", "only the last"),
    (arguments(minimal_shutdown_duration="3s"), "translated", "shutdown-delay-duration"),
    (nested("policyConfig.userAgentMatchingConfig.deniedClients", [{"regex": "a"}]),
     "unenforced", "user agent"),
    (nested("serviceAccountConfig.limitSecretReferences", True), "unenforced", "any secret"),
    (arguments(etcd_server="a"), "invalid",
     "has no such flag; did you mean etcd-servers?"),
    (arguments(event_ttl=3), "invalid", "a duration with a unit"),
    (arguments(profiling="maybe"), "invalid", "true or false"),
    (arguments(max_requests_inflight="many"), "invalid", "a whole number"),
    (arguments(service_node_port_range="9-1"), "invalid", 'refuses "9-1"'),
    (arguments(authorization_mode="RBAK"), "invalid", "did you mean RBAC?"),
    (arguments(api_audiences='a"b'), "invalid", "stray quote"),
    (arguments(external_hostname="a\n--anonymous-auth"), "invalid", "line break"),
    (arguments(external_hostname="a\x85b"), "invalid", "line break"),
    (arguments(feature_gates="NoValue"), "invalid", "NAME=true"),
    (arguments(version=True), "invalid", "instead of serving"),
    (arguments(emulated_version="old"), "invalid", 'refuses "old"'),
    (arguments(api_audiences="a", service_account_api_audiences="b"), "invalid", "the old name"),
    ({"servingInfo": {"minTLSVersion": "TLS12"}}, "invalid", "VersionTLS12"),
    ({"servingInfo": {"bindAddress": "localhost"}}, "invalid", "0.0.0.0:8443"),
    ({"servingInfo": {"maxRequestsInFlight": -2}}, "invalid", "-1 for no limit"),
    (nested("servingInfo.namedCertificates", [{"certFile": "", "keyFile": ""}]),
     "invalid", "certFile is empty"),
    (nested("servingInfo.namedCertificates", [{"certFile": "/a,b", "keyFile": "/c"}]),
     "invalid", "would split"),
    (arguments(service_cluster_ip_range="10.0.0.0"), "invalid", "not a network"),
    (nested("kubernetesMasterConfig.masterIP", "master"), "invalid", "an IP address"),
    ({"etcdConfig": {"address": "a:1"}}, "invalid", "storageDirectory"),
])
def test_a_setting_gets_its_fate(davit, setting, fate, words):
    plan = davit.plan({**MASTER, **setting})
    (finding,) = plan.findings
    assert finding["fate"] == fate and words in finding["message"]
    assert finding["file"].endswith(".yaml") and finding["line"] > 2
    assert plan.status == (fate == "invalid")
    assert bool(plan.args) == (fate != "invalid")
    assert bool(plan.log) == (fate not in ("translated", "ignored"))


def test_unknown_and_locked_gates_are_dropped_in_a_warning_each(davit):
    theirs = [f"OpenShiftThing{n}=true" for n in range(100)]
    gates = [*theirs, "APIServerIdentity=False,kube:WatchList=false", "KMSv1=true",
             "ServiceAccountTokenJTI=false", "Example=true"]
    plan = davit.plan(with_arguments(feature_gates=gates))
    assert plan["feature-gates"] == ["APIServerIdentity=false", "WatchList=false", "KMSv1=true"]
    assert plan.fates() == ["dropped"] * 102
    unknown, locked = plan.log.splitlines()
    assert "OpenShiftThing3 and others (101 in all; `davit explain` lists them)" in unknown
    assert "ServiceAccountTokenJTI: locked to its default" in locked


def test_a_gate_is_judged_at_the_emulated_version(davit):
    plan = davit.plan(with_arguments(feature_gates="ServiceAccountTokenJTI=false",
                                     emulated_version="1.31"))
    assert plan["feature-gates"] == ["ServiceAccountTokenJTI=false"]


@pytest.mark.parametrize("version", VERSIONS)
def test_api_versions_that_are_gone_are_left_out(davit, version):
    plan = davit.plan(with_arguments(runtime_config=[
        "apis/batch/v1=true", "settings.k8s.io/v1alpha1=true", "batch/v7", "apps/v7=false",
        "api/all=true"]), words=["--apiserver", apiserver(version)])
    assert plan["runtime-config"] == ["batch/v1=true", "api/all=true"]
    assert plan.fates() == ["translated", "dropped", "dropped", "ignored"]


def test_plain_hosts_become_pinned_cors_patterns(davit):
    plan = davit.plan({**MASTER, "corsAllowedOrigins": [
        "localhost", "10.0.0.1:8443", "::1", "https://a.example.com/", r"(?i)//b\.c(:|\z)"]})
    assert plan["cors-allowed-origins"] == [
        "//localhost(:|$)", r"//10\.0\.0\.1:8443(:|$)", r"//\[::1\](:|$)",
        r"^https://a\.example\.com(:|$)", r"(?i)//b\.c(:|\z)"]


def test_losing_every_authorizer_does_not_open_the_server(davit):
    plan = davit.plan(with_arguments(authorization_mode="Scope,SystemMasters"),
                      words=["--without", "Scope"])
    assert plan["authorization-mode"] == ["AlwaysDeny"]


def test_the_binary_decides_which_flags_exist(davit):
    config = with_arguments(cloud_provider="external", apiserver_count=3,
                            shutdown_watch_termination_grace_period="1s")
    old = davit.plan(config, words=["--apiserver", apiserver("1.25")])
    new = davit.plan(config)
    assert (old["cloud-provider"], new["cloud-provider"]) == (["external"], [])
    assert old["shutdown-watch-termination-grace-period"] == []
    assert new["shutdown-watch-termination-grace-period"] == ["1s"]
    assert new["apiserver-count"] == ["3"], "hidden, but accepted"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_built_in_cloud_provider_is_dropped_even_where_the_flag_exists(davit, version):
    plan = davit.plan(with_arguments(cloud_provider="aws", cloud_config="/a"),
                      words=["--apiserver", apiserver(version)])
    assert (plan["cloud-provider"] + plan["cloud-config"], plan.fates()) == ([], ["dropped"] * 2)


@pytest.mark.parametrize("version, gate, api", [
    ("1.34", "MutatingAdmissionPolicy", "admissionregistration.k8s.io/v1beta1"),
    ("1.29", "ValidatingAdmissionPolicy", "admissionregistration.k8s.io/v1beta1"),
    ("1.29", "MultiCIDRServiceAllocator", "networking.k8s.io/v1alpha1"),
])
def test_a_gate_that_would_hang_without_its_api_is_left_off(davit, version, gate, api):
    config = with_arguments(feature_gates=f"{gate}=true")
    words = ["--apiserver", apiserver(version)]
    plan = davit.plan(config, words=words)
    assert plan["feature-gates"] == [] and api in plan.only("dropped")["message"]
    plan = davit.plan(config, arguments(runtime_config=api), words=words)
    assert (plan["feature-gates"], plan.findings) == ([f"{gate}=true"], [])


def test_an_authorization_config_that_the_binary_lacks_leaves_rbac_on(davit):
    plan = davit.plan({**KUBE, "apiServerArguments": {"authorization-config": "/a"}},
                      words=["--apiserver", apiserver("1.25")])
    assert plan["authorization-mode"] == ["RBAC", "Node"]
    assert plan.only("unenforced")["without"] == "authorization-config"


@pytest.fixture
def counted(davit):
    """Plans through a wrapper that counts the runs of the real binary."""
    runs = davit.write("", "runs")
    wrapper = script(davit.folder / "wrapper", f'echo >>{runs}\nexec {apiserver("1.34")} "$@"')
    config = davit.write(with_arguments(feature_gates="Nope=true", runtime_config="batch/v7=true"))
    davit.env["XDG_CACHE_HOME"] = str(davit.folder / "cache")

    def plan():
        runs.write_text("")
        result = davit.plan(config, words=["--apiserver", wrapper])
        assert result.fates() == ["dropped", "dropped"]
        return len(runs.read_text())

    plan.wrapper = wrapper
    return plan


def test_answers_are_cached_until_the_binary_changes(counted):
    assert counted() > 0
    assert counted() == 0
    os.utime(counted.wrapper)
    assert counted() > 0


@pytest.mark.parametrize("damage", ["", "{", '{"facts": 3}'])
def test_a_damaged_cache_is_made_again(davit, counted, damage):
    counted()
    (entry,) = (davit.folder / "cache/davit").iterdir()
    entry.write_text(damage)
    assert counted() > 0
    assert counted() == 0


def test_planning_works_with_nowhere_to_cache(davit, counted):
    davit.env["XDG_CACHE_HOME"] = "/dev/null/cache"
    assert counted() > 0


def test_explain_gives_each_flags_place_and_then_the_findings(davit):
    davit.write("kind: MasterConfig\nservingInfo:\n  bindAddress: :1\ndnsConfig: a\n", "m.yaml")
    rows = [" ".join(line.split()) for line in davit("explain", "-c", "m.yaml").stdout.splitlines()]
    assert "--secure-port 1 m.yaml:3: servingInfo.bindAddress" in rows
    assert "--etcd-prefix kubernetes.io pinned: where OpenShift keeps the data" in rows
    assert rows[-1].startswith("ignored m.yaml:4: dnsConfig ")


def test_many_unknown_gates_are_counted_in_the_warning_and_listed_by_explain(cluster):
    gates = arguments(feature_gates=[f"OpenShiftOnly{number}=true" for number in range(80)])
    (warning,) = cluster.command("check", gates).stderr.splitlines()
    assert "OpenShiftOnly3 and others (80 in all; `davit explain`" in warning
    assert "OpenShiftOnly4" not in warning
    assert cluster.command("explain", gates).stdout.count("OpenShiftOnly") == 80


def test_help_has_the_option_that_openshift_4_names_its_config_with(davit):
    for command in ("kube-apiserver", "watch-termination"):
        assert "  --openshift-config=FILE " in davit(command, "--help").stdout
