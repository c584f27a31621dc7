"""The plans of kube-controller-manager and kube-scheduler."""
import json

import pytest

from harness import TOOLS, apiserver, arguments, nested
from users import User

ALL = ["--controllers", "all"]


@pytest.fixture(scope="module")
def cluster(module_davit):
    return module_davit.init()


def controller_arguments(**flags):
    return nested("kubernetesMasterConfig.controllerArguments",
                  {name.replace("_", "-"): [str(value)] for name, value in flags.items()})


def explain(cluster, *overlays, words=ALL, key="controllerFlags"):
    """The flags' values by name, and the findings' messages by fate."""
    report = json.loads(cluster.command("explain", *overlays, words=["-o", "json", *words]).stdout)
    flags, findings = {}, {}
    for row in report.get(key, []):
        flags.setdefault(row["flag"].lstrip("-"), []).extend(row["value"].split(","))
    for finding in report["findings"]:
        findings[finding["fate"]] = findings.get(finding["fate"], "") + finding["message"] + "\n"
    return flags, findings


def test_fields_and_arguments_become_flags(cluster):
    flags, findings = explain(cluster, controller_arguments(node_monitor_period="9s"),
                              arguments(profiling="false"), {"controllerLeaseTTL": 30})
    assert {name: flags[name] for name in (
        "node-monitor-period", "profiling", "root-ca-file", "service-account-private-key-file",
        "leader-elect-lease-duration", "use-service-account-credentials", "bind-address")} == {
        "node-monitor-period": ["9s"], "profiling": ["false"],
        "root-ca-file": [str(cluster.pki / "ca.crt")],
        "service-account-private-key-file": [str(cluster.pki / "service-accounts.key")],
        "leader-elect-lease-duration": ["30s"], "use-service-account-credentials": ["true"],
        "bind-address": ["127.0.0.1"]}
    assert "it needs a cloud" in findings["ignored"]
    assert cluster.command("check", words=["--strict", "--scheduler", *ALL]).returncode == 0


def test_without_the_option_a_mistake_in_their_fields_stops_nothing(cluster):
    flags, findings = explain(cluster, controller_arguments(no_such_flag=1), words=[])
    assert not flags and set(findings) == {"ignored"} and "--controllers" in findings["ignored"]


@pytest.mark.parametrize("version, wanted, given", [
    ("1.34", "deployment,job-controller", ["deployment-controller", "job-controller"]),
    ("1.25", "deployment,job-controller", ["deployment", "job"]),
    ("1.25", "*,-pod-garbage-collector-controller", ["*", "-podgc"]),
    ("1.34", "all,-podgc", ["*", "-pod-garbage-collector-controller"])])
def test_either_name_of_a_controller_works(cluster, version, wanted, given):
    words = [f"--controllers={wanted}", "--apiserver", apiserver(version)]
    assert explain(cluster, words=words)[0]["controllers"][:2] == given


@pytest.mark.parametrize("overlay, words, fate, message", [
    ({}, ["--controllers", "deploymnt"], "invalid", "did you mean deployment-controller?"),
    ({}, ["--controllers=-podgc"], "invalid", "turns nothing on"),
    ({}, ["--controllers", "all,route"], "dropped", "it needs a cloud"),
    (controller_arguments(node_monitor_perod="1s"), ALL, "invalid", "mean node-monitor-period?"),
    (controller_arguments(node_monitor_period="soon"), ALL, "invalid", "soon"),
    (controller_arguments(bind_address="0.0.0.0"), ALL, "dropped", "loopback only"),
    (controller_arguments(use_service_account_credentials="false"), ALL, "dropped", "own rights"),
    (nested("kubernetesMasterConfig.controllerArguments", {"node-monitr-period": []}), ALL,
     "dropped", "mean node-monitor-period?"),
    (nested("kubernetesMasterConfig.schedulerArguments", {"v=4": None}), ["--scheduler"],
     "dropped", "no such flag"),
    (nested("volumeConfig.dynamicProvisioningEnabld", True), ALL, "invalid", "did you mean"),
    (controller_arguments(allocate_node_cidrs="true"), ALL, "ignored", "and cluster-cidr"),
    (controller_arguments(allocate_node_cidrs="false", cluster_cidr="10.0.0.0/8"),
     ["--controllers=nodeipam"], "dropped", "allocate-node-cidrs"),
    (arguments(authorization_mode="Node"), ALL, "invalid", "name a kubeconfig"),
    ({}, [*ALL, "--kube-controller-manager", TOOLS / "1.25/kube-controller-manager"],
     "dropped", "is not supported with")])
def test_what_cannot_work_is_named(cluster, overlay, words, fate, message):
    assert message in explain(cluster, overlay, words=words)[1][fate]


def test_a_signer_turns_its_controller_on_and_that_of_nodes_turns_the_approver_off(cluster):
    def left_off(*overlays, words=ALL):
        return [job for job in ("signing", "approving")
                if f"-certificatesigningrequest-{job}-controller"
                in explain(cluster, *overlays, words=words)[0]["controllers"]]

    none = nested("kubernetesMasterConfig.controllerArguments", {
        f"cluster-signing-kubelet-{use}-{part}-file": None
        for use in ("client", "serving") for part in ("cert", "key")})
    general = controller_arguments(cluster_signing_cert_file=cluster.pki / "ca.crt",
                                   cluster_signing_key_file=cluster.pki / "ca.key")
    assert left_off(none) == ["signing"]
    assert left_off(none, general) == left_off(words=["--controllers", "all,csrapproving"]) == []
    assert left_off() == ["approving"]
    assert "cannot be set together with" in explain(cluster, general)[1]["invalid"]
    half = controller_arguments(cluster_signing_cert_file=cluster.pki / "ca.crt")
    assert "without cluster-signing-key-file" in cluster.command(
        "check", none, half, words=ALL).stderr


@pytest.mark.parametrize("field, message", [
    ("servingInfo.clientCA", "kube-apiserver refuses the nodes"),
    ("kubeletClientInfo.ca", "kube-apiserver does not trust the kubelets")])
def test_check_finds_a_signer_of_nodes_that_the_server_does_not_trust(cluster, field, message):
    result = cluster.command("check", nested(field, str(cluster.pki / "ca.crt")),
                             words=["--strict", *ALL])
    assert result.returncode == 1 and message in result.stderr


def test_an_outranked_lease_field_sets_no_deadline(cluster):
    flags, _ = explain(cluster, controller_arguments(leader_elect_lease_duration="15s"),
                       {"controllerLeaseTTL": 30})
    assert "leader-elect-renew-deadline" not in flags


@pytest.mark.parametrize("flag, value, message", [
    ("cluster_signing_key_file", "{0.pki}/ca.key", "without cluster-signing-cert-file"),
    ("service_account_private_key_file", "{0.pki}/server.key", "matches no key"),
    ("kubeconfig", "{0.config}", "context"), ("secure_port", "{0.port}", "kube-apiserver")])
def test_check_looks_at_their_files_and_ports(cluster, flag, value, message):
    result = cluster.command("check", controller_arguments(**{flag: value.format(cluster)}),
                             words=["--strict", *ALL])
    assert result.returncode == 1 and message in result.stderr


def test_a_given_token_may_not_be_a_superusers(cluster):
    tokens = cluster.davit.write('t0ken,kcm,1,"other,system:masters"\n', "tokens.csv")
    kubeconfig = cluster.davit.write({
        "current-context": "c", "contexts": [{"name": "c", "context": {"user": "u"}}],
        "users": [{"name": "u", "user": {"token": "t0ken"}}]})
    result = cluster.command("check", arguments(token_auth_file=str(tokens)),
                             controller_arguments(kubeconfig=kubeconfig), words=ALL)
    assert "is a superuser's" in result.stderr and "t0ken" not in result.stderr


def test_a_given_kubeconfig_may_not_be_a_superusers(cluster):
    admin = controller_arguments(kubeconfig=cluster.kubeconfig)
    result = cluster.command("check", admin, words=ALL)
    assert result.returncode == 1 and "is a superuser's" in result.stderr
    own = User(cluster.davit, "--dir", cluster.folder, "--user", "system:kube-controller-manager")
    assert cluster.command("check", controller_arguments(kubeconfig=own.kubeconfig),
                           words=["--strict", *ALL]).returncode == 0


def test_a_scheduler_policy_is_dropped_and_a_configuration_is_passed_on(cluster):
    def given(kind):
        path = cluster.davit.write({"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": kind})
        return explain(cluster, nested("kubernetesMasterConfig.schedulerConfigFile", str(path)),
                       words=["--scheduler"], key="schedulerFlags")

    flags, findings = given("Policy")
    assert "config" not in flags and "no Policy any more" in findings["dropped"]
    assert given("KubeSchedulerConfiguration")[0]["config"][0].endswith("/scheduler.json")
